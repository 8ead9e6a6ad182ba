import pytest
from support.chats import build_dataset, save_labelled_chat
from support.endpoints import KEY


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def labelled_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labelled")
    options = ("--assistant", "Helper", "--column", "label=should_answer")
    return build_dataset(save_labelled_chat(directory / "chat.csv"), directory / "team", *options)
