# ruff: noqa: RUF001

import pytest
from support.masks import create_participants, mask_text

WORD_NAMES = ["Mark Green", "Bill Price", "Will Young", "Max Page", "Grace Long", "Rose White"]


@pytest.mark.parametrize(
    "display_name",
    [
        "ENG | Deepak Rao",
        "Rao, Deepak (Sales)",
        "[ACME] Deepak Rao",
        "(Ext) Deepak Rao",
        "Deepak Rao - Acme",
        "dr42 (Deepak Rao)",
        "🌴 Dr. Deepak Rao (he/him) OOO until Friday",
        "DEEPAK RAO",
        "deepak.rao@example.org",
        "DeepakRao99",
        "𝓓𝓮𝓮𝓹𝓪𝓴 𝓡𝓪𝓸",
    ],
)
def test_decorated_name_is_masked_without_decoration(display_name):
    template = "{} and {} and {} talk of sales in eng, until he is back"
    assert mask_text(template.format("Deepak", "rao", "Deepak Rao"), display_name) == template.format(
        *["[ALEX]"] * 3
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alicemoreau, MoreauAlice, amoreau, alice_moreau", "[ALEX], [ALEX], [ALEX], [ALEX]"),
        ("#thanksalice #TeamAlice #alicesbirthday", "#thanks[ALEX] #Team[ALEX] #[ALEX]sbirthday"),
        (
            "Moreau_CV2.pdf in /srv/alice/ or C:\\x\\Alice2",
            "[ALEX]_CV2.pdf in /srv/[ALEX]/ or C:\\x\\[ALEX]2",
        ),
        ("https://alice.example.org/alice-moreau", "https://[ALEX].example.org/[PATH]"),
        ("𝐀𝐥𝐢𝐜𝐞 Ａｌｉｃｅ ⓐⓛⓘⓒⓔ ᴀʟɪᴄᴇ 🅰🅻🅸🅲🅴", "[ALEX] [ALEX] [ALEX] [ALEX] [ALEX]"),
        ("*Alice* _alice_ Alices Alice's Moraeu", "*[ALEX]* _[ALEX]_ [ALEX] [ALEX]'s [ALEX]"),
        ("malice, a chalice and slices", "malice, a chalice and slices"),
    ],
)
def test_joined_or_styled_name_is_masked(text, expected):
    assert mask_text(text, "Alice Moreau") == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Иван Петров", "Ивану, Ивана, с Петровым, Ivan", "X, X, с X, X"),
        ("Ольга Смирнова", "Ольге, Ольгой и Смирновой", "X, X и X"),
        ("Павел Достоевский", "Павлу, у Достоевского", "X, у X"),
        ("Василий", "с Василием", "с X"),
        ("Вера Ли", "скажи Вере, что веры нет", "скажи X, что веры нет"),
        ("Ivan Petrov", "скажи Ивану", "скажи X"),
        ("محمد علي", "قلت لمحمد ومحمد يا مُحَمَّد على", "قلت لX وX يا X على"),
        ("أحمد", "وباحمد", "وبX"),
        ("דוד כהן", "אמרתי לדוד ודוד שכהן", "אמרתי לX וX שX"),
        ("Γιώργος", "του Γιώργου", "του X"),
        ("İbrahim Yılmaz", "İbrahim'e, YILMAZ, @İbrahim", "X'e, X, X"),
        ("Jürgen Müller", "Juergen, Mullers", "X, X"),
        ("Sean O'Brien", "O’Brien or obrien", "X or X"),
        ("Maria🌸", "Maria", "X"),
        ("jane-doe", "Jane Doe", "X"),
        ("TomBaker99", "Tom Baker, tombaker", "X, X"),
        ("Li (away Friday)", "Li, on Friday use <li>", "X, on Friday use <li>"),
        ("Sergey K", "@sergey_k1988 or 问@xyzzy吧", "[OTHER] or 问[OTHER]吧"),
        ("100000000000000002", "ask @100000000000000002", "ask X"),
        ("500", "error 500, @500", "error 500, X"),
        ("王伟", "问王伟吧, 小王和王总, 国王很伟大", "问X吧, 小X和X总, 国王很伟大"),
        ("王小明", "问小明天气", "问X天气"),
        ("欧阳娜娜", "欧阳说娜娜来了", "X说X来了"),
        ("林太郎", "林さんと太郎は森林へ", "XさんとXは森林へ"),
        ("佐々木健", "佐々木です。健くん、健康", "Xです。Xくん、健康"),
        ("長谷川一郎", "長谷川と一郎", "XとX"),
        ("勅使河原太郎", "勅使河原が太郎を", "XがXを"),
        ("佐藤ゆき", "佐藤さん、ゆきちゃん、ユキ", "Xさん、Xちゃん、X"),
        ("田中 太郎", "田中太郎と田中 太郎", "XとX"),
        ("くま", "くまさんが行くまで", "Xさんが行くまで"),
        ("アン", "アンのアンテナ", "Xのアンテナ"),
        ("김민수", "민수가 김민수님께", "X가 X님께"),
    ],
)
def test_name_is_masked_across_scripts_and_inflections(name, text, expected):
    assert mask_text(text, name) == expected.replace("X", "[ALEX]")


@pytest.mark.parametrize("neighbour", ["\u0640\u0640\u0640", "İzmir".lower()])
def test_optional_mark_next_to_ambiguous_name_is_accepted(neighbour):
    assert mask_text(f"pay the bill {neighbour}", "Bill Price") == f"pay the bill {neighbour}"


def test_declensions_follow_chat_language():
    polish_texts = ["to nie jest tak że się nie da, ale jak już będzie czy nie"] * 3
    assert (
        mask_text("z Markiem, Markowi i Kowalskiego", "Marek Kowalski", history=polish_texts)
        == "z [ALEX], [ALEX] i [ALEX]"
    )


@pytest.mark.parametrize(
    "text",
    [
        "please mark the green build, pay the bill, the price is too long",
        "Will you come? I will. white page, max value, grace period, rose by 5%, young",
        "Mark the page. Long time, thanks, will do",
        "max_retries = getPrice(bills) or page.green",
        "the data is science, says the team",
        "I can trade wool for a spare brick, I got none",
        "won't work on Windows, or in May",
        "Windows is slow and I don't care",
    ],
)
def test_ordinary_words_are_unchanged(text):
    other_names = [
        "Data Science Team",
        "GotSpareWool",
        "Windows",
        "windows_guy",
        "Windows Fan",
        "May Won",
        "Don",
    ]
    for present in (WORD_NAMES, other_names[:6], other_names[1:]):
        participants = create_participants(*WORD_NAMES, *other_names)
        assert participants.mask_text(text, dict.fromkeys(present, "[CAM]")) == text


@pytest.mark.parametrize(
    "text",
    [
        "ask {will} about it",
        "thanks {mark}",
        "I saw {Bill} and Mr {Price}",
        "{Grace} fixed it",
        "i think {max} said so",
        "lunch with {rose} today",
        "that is {mark}'s",
        "it was {mark green}, or {Young, Will}",
        "{bill_price}.txt in /home/{grace}/ #thanks{max}",
        "{GotSpareWool} and {gotsparewool}",
    ],
)
def test_words_used_as_names_are_masked(text):
    plain_text = text.replace("{", "").replace("}", "")
    expected = "[OTHER]".join(piece.rpartition("}")[2] for piece in text.split("{"))
    assert create_participants(*WORD_NAMES, "GotSpareWool").mask_text(plain_text, {}) == expected


def test_word_nickname_requires_cue():
    participants = create_participants("kernel", "margaret", "john", is_nickname=True)
    assert (
        participants.mask_text("the kernel panics, margaret or john", {})
        == "the kernel panics, [OTHER] or [OTHER]"
    )
    assert (
        participants.mask_text("thanks kernel, the kernel works", {"kernel": "[CAM]"})
        == "thanks [CAM], the kernel works"
    )
    assert participants.mask_text("kernel: hi", {}) == "[OTHER]: hi"


def test_usage_identifies_jargon():
    text = "try xyzconf now"
    history = [f"i ran the xyzconf {number} times" for number in range(6)]
    assert create_participants("xyzconf", is_nickname=True).mask_text(text, {}) == "try [OTHER] now"
    assert create_participants("xyzconf", is_nickname=True, history=history).mask_text(text, {}) == text
    assert create_participants("Ilse Xyzconf", history=history).mask_text(text, {}) == "try [OTHER] now"


def test_usage_identifies_ordinary_phrase():
    text = "Rose looks good today"
    assert mask_text(text, "Rose Long") == "[ALEX] looks good today"
    assert mask_text(text, "Rose Long", history=["that rose looks dry"]) == text


def test_unlisted_person_is_masked_by_position():
    assert (
        mask_text("xyzzy_7: see /home/jdoe42/ or /home/user/, @quillon", "zork", is_nickname=True)
        == "[OTHER]: see /home/[OTHER]/ or /home/user/, [OTHER]"
    )


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Hai Molina", "Hai_Molina_CV.pdf", "X_CV.pdf"),
        ("Jæns Roßner", "#thanksjæns #teamroßner", "#thanksX #teamX"),
        ("Deepak Rao", "deeeepak, deepakji", "X, X"),
        ("monchichi", "monchi, a monarch", "X, a monarch"),
        ("martin Okafor", "ask martin about it", "ask X about it"),
        ("Robert Okafor", "hang on bob, me too bobby", "hang on X, me too X"),
        ("Steve", "as Steve Gibson says, Steve Will come", "as X says, X Will come"),
        ("Bill Page", "That page says so, in Bill's words", "That page says so, in X's words"),
    ],
)
def test_name_variants_are_masked(name, text, expected):
    assert mask_text(text, name) == expected.replace("X", "[ALEX]")


def test_listed_name_overrides_derived_nickname():
    assert mask_text("Mike and Michael", "Michael Rao", "Mike Varga") == "[BENNY] and [ALEX]"


@pytest.mark.parametrize(
    ("nickname", "text", "expected"),
    [
        ("nova", "nova try this", "X try this"),
        ("nova", "what card nova ?", "what card X ?"),
        ("nova", "it was a nova", "it was a nova"),
        ("cast", "cast what shell is it", "X what shell is it"),
        ("forces", "!party > forces", "!party > X"),
        ("FabulouS", "okay FabulouS now it is fabulous", "okay X now it is fabulous"),
        ("colors", "[23:59] <colors> it broke", "[23:59] <X> it broke"),
        ("_2", "_2 try 2 of disk_2", "X try 2 of disk_2"),
        ("zorvia", "zorva what now", "X what now"),
    ],
)
def test_present_nickname_is_masked_in_channel(nickname, text, expected):
    assert mask_text(text, nickname, is_nickname=True) == expected.replace("X", "[ALEX]")


def test_nickname_is_masked_in_notice_but_not_package_name():
    participants = create_participants("ose", is_nickname=True)
    assert participants.mask_text("* epure_ has quit (Leaving)", {}) == "* [OTHER] has quit (Leaving)"
    assert (
        participants.mask_text("ose wants virtualbox-ose-modules", {})
        == "[OTHER] wants virtualbox-ose-modules"
    )


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([], "[ALEX] fails"),
        (["which distro", "distro wars", "best distro ever"], "distro fails"),
        (["which distro", "distro wars", "best distro ever", "thanks distro"], "[ALEX] fails"),
    ],
)
def test_rare_word_handle_depends_on_usage(history, expected):
    assert mask_text("distro fails", "distro", history=history) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jouko@jouko-laptop:~$ ls", "X@X-laptop:~$ ls"),
        ("[jdoe@db1 ~]$ ssh kvarga@db2", "[X@db1 ~]$ ssh X@db2"),
        ("root@andrei-desktop:/etc# ls", "root@X-desktop:/etc# ls"),
        ("ask /u/quiet or u/other_guy if u/your friend can", "ask /u/X or u/X if u/your friend can"),
        ("root@server:~# npm i react@latest", "root@server:~# npm i react@latest"),
    ],
)
def test_unlisted_account_is_masked(text, expected):
    assert mask_text(text) == expected.replace("X", "[OTHER]")


def test_keep_and_hide_override_masker():
    text = "Deepak sold apple to project falcon, a falcon, at 10.1.2.3"
    assert (
        mask_text(text, "Deepak Rao", keep=["deepak", "10.1.2.3"], hide=["Apple", "Project Falcon"])
        == "Deepak sold [OTHER] to [OTHER], a falcon, at 10.1.2.3"
    )
