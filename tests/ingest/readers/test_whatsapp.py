import zipfile

import pytest
from support.chats import read_posts
from support.reader_files import (
    read_exclusion_reasons,
    read_format_name,
    read_messages,
    read_names,
    write_file,
)

from mph_tasks.ingest.readers.records import REASON_DELETED, REASON_MEDIA, REASON_NOTICE

ANDROID = "14/03/2024, 09:00 - "
IPHONE = "[14/03/2024, 09:00:07] "
LRM = "\u200e"  # the left-to-right mark


@pytest.mark.parametrize(
    "timestamp",
    [
        ANDROID,
        IPHONE,
        "3/14/24, 9:00\u202fAM - ",
        "[3/14/24, 9:00:07\u202fPM] ",
        "14.03.24, 09:00 - ",
        "14/3/24, 9:00 p.\xa0m. - ",
        "2024-03-14, 5:46 p.m. - ",
        "2024-03-14 09:00 - ",
        "14-03-2024 09:00 - ",
        "14/03/24 09.00 - ",
        "14.3.2024 klo 9.00 - ",
        "[14. 3. 2024. 9:00:07] ",
        "14.03.24 г., 9:00 ч. - ",  # noqa: RUF001
        "14.03.24, 9:00 vormittags - ",
        "2024/3/14 下午9:00 - ",
        "[2024/3/14 下午9:00:07] ",
        "2024. 3. 14. 오후 9:00 - ",
        "2024-03-14 09 h 00 - ",
        "09:00, 14/03/2024 - ",
        "\u200f١٤\u200f/٣\u200f/٢٠٢٤، ٩:٠٠ ص - ",  # noqa: RUF001
        "14/03/2014 09:00:07: ",
        "3/14/14, 9:00:07 PM: ",
    ],
)
def test_localized_timestamp(timestamp, tmp_path):
    lines = [
        f"{timestamp}Ann Lee: we need, by 10:30 - sharp: a name, text",
        "",
        "- and milk",
        f"{timestamp}Bo: ok",
    ]
    path = write_file(tmp_path / "chat.txt", "\ufeff" + "\r\n".join(lines))
    assert read_messages(path) == [
        ("ann lee", "we need, by 10:30 - sharp: a name, text\n\n- and milk"),
        ("bo", "ok"),
    ]
    assert read_format_name(path) == "a WhatsApp export"


def test_pasted_message_stays_in_its_parent(tmp_path):
    path = write_file(tmp_path / "chat.txt", f"{ANDROID}Ann: see\n{IPHONE}Cy: no\n{ANDROID}Bo: ok")
    assert read_messages(path) == [("ann", f"see\n{IPHONE}Cy: no"), ("bo", "ok")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{ANDROID}Messages and calls are end-to-end encrypted. Tap to learn more.", REASON_NOTICE),
        (f'{ANDROID}Bo changed the group name from "Trip: May" to "Trip: June"', REASON_NOTICE),
        (f"{ANDROID}Bo hat den Betreff zu „Reise: Mai“ geändert", REASON_NOTICE),
        (f"{ANDROID}Bo: <Media omitted>", REASON_MEDIA),
        (f"{ANDROID}Bo: <Без медиафайлов>", REASON_MEDIA),
        (f"{ANDROID}Bo: <媒体文件已省略>", REASON_MEDIA),
        (f"{ANDROID}Bo: {LRM}PTT-20240314-WA0003.opus (tiedosto liitetty)", REASON_MEDIA),
        (f"{ANDROID}Bo: tax.pdf (file attached)\ntax", REASON_MEDIA),
        (f"{ANDROID}Bo: POLL:\nWhen?\nOPTION: May (1 vote)", REASON_MEDIA),
        (f"{ANDROID}Bo: location: https://maps.google.com/?q=60.1,24.9", REASON_MEDIA),
        (f"{ANDROID}Bo: Diese Nachricht wurde gelöscht", REASON_DELETED),
        (f"{IPHONE}Bo: {LRM}Bo bu grubun simgesini değiştirdi", REASON_NOTICE),
        (f"{IPHONE}Bo: {LRM}This message was deleted.", REASON_DELETED),
        (f"{LRM}{IPHONE}Bo: {LRM}Bild weggelassen", REASON_MEDIA),
        (f"{LRM}{IPHONE}Bo: {LRM}<attached: 00000012-PHOTO-2024-03-14.jpg>", REASON_MEDIA),
        (f"{LRM}{IPHONE}Bo: tax return.pdf • {LRM}2 pages {LRM}document omitted", REASON_MEDIA),
        (f"{LRM}{IPHONE}Bo: tax return.docx {LRM}document omitted", REASON_MEDIA),
        (f"{IPHONE}Bo: image omitted", REASON_MEDIA),
    ],
)
def test_generated_line_is_excluded(line, reason, tmp_path):
    timestamp = ANDROID if ANDROID in line else IPHONE
    path = write_file(tmp_path / "chat.txt", f"{timestamp}Ann: hi\n{line}\n{timestamp}Ann: bye\n")
    assert (read_messages(path), read_exclusion_reasons(path)) == ([("ann", "hi"), ("ann", "bye")], [reason])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{ANDROID}Bo: IMG-20240314-WA0001.jpg (file attached)\nour shed", "our shed"),
        (f"{LRM}{IPHONE}Bo: our shed {LRM}image omitted", "our shed"),
        (f"{ANDROID}Bo: at six <This message was edited>", "at six"),
        (f"{IPHONE}Bo: um sechs {LRM}<Diese Nachricht wurde bearbeitet.>", "um sechs"),
        (f"{ANDROID}Bo: see plan.pdf (final version)", "see plan.pdf (final version)"),
        (f"{ANDROID}Bo: use <div hidden>", "use <div hidden>"),
        (f"{IPHONE}Bo: Messages are slow today", "Messages are slow today"),
        (f"{ANDROID}Bo: <3", "<3"),
    ],
)
def test_user_text_is_preserved(line, expected, tmp_path):
    assert read_messages(write_file(tmp_path / "chat.txt", line)) == [("bo", expected)]


def test_mentions_and_silent_members(tmp_path):
    lines = [
        f"Garden Club: {LRM}Messages and calls are end-to-end encrypted.",
        f"Garden Club: {LRM}Ann Lee added Quill Roe and you",
        "~\u202fOsric: hello",
        "\u202a+44\xa07700\xa0900123\u202c: hi",
        "Ann Lee: @\u2068~Osric\u2069 yours?",
        "Ann Lee: @447700900123 or yours?",
        "~\u202fOsric: @\u2068Tamsin Fay\u2069 knows",
    ]
    path = write_file(tmp_path / "_chat.txt", "".join(f"{IPHONE}{line}\n" for line in lines))
    assert read_posts(path)[2:] == [
        ("ann lee", "osric", "yours?"),
        ("ann lee", "+44 7700 900123", "or yours?"),
        ("osric", "tamsin fay", "knows"),
    ]
    assert read_names(path) == {
        "Ann Lee",
        "Quill Roe",
        "Osric",
        "Tamsin Fay",
        "+44 7700 900123",
        "447700900123",
    }


@pytest.mark.parametrize("name", ["_chat.txt", "WhatsApp Chat with Club.txt"])
def test_archive_attachments_are_skipped(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "chat.zip", "w") as archive:
        archive.writestr(name, f"{IPHONE}Ann: hi\n")
        archive.writestr("00000003-prices.csv", "item,price\nrake,3\n")
        archive.writestr("00000004-guests.csv", "name,comment\nzed,vegan\n")
    assert read_messages(tmp_path / "chat.zip") == [("ann", "hi")]


@pytest.mark.parametrize("timestamp", [ANDROID, IPHONE])
@pytest.mark.parametrize(
    "notice",
    [
        "Messages and calls are end-to-end encrypted. Only people in this chat can read them.",
        f"{LRM}Messages to this group are now secured with end-to-end encryption.",
        "Nachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt. Mehr erfahren.",
        "Los mensajes y las llamadas están cifrados de extremo a extremo.",
        "Les messages et\xa0les appels sont chiffrés de bout en bout.",
        "I messaggi e le chiamate sono crittografati end-to-end.",
        "As mensagens e as chamadas são protegidas com a criptografia de ponta a ponta e ficam entre vocês.",
        "Berichten en gesprekken worden end-to-end versleuteld.",
        "Mesajlar ve aramalar uçtan uca şifrelidir.",
        "Pesan dan panggilan dienkripsi secara end-to-end.",
        "Сообщения и звонки защищены сквозным шифрованием.",
    ],
)
def test_encryption_notice_author_is_not_a_speaker(timestamp, notice, tmp_path):
    lines = ["Ann created this group", f"Hut Trip: {notice}", "Ann: hi", "Bo: ok"]
    path = write_file(tmp_path / "chat.txt", "".join(f"{timestamp}{line}\n" for line in lines))
    assert read_messages(path) == [("ann", "hi"), ("bo", "ok")]
    assert read_names(path) == {"Ann", "Bo"}


def test_unmarked_group_events_are_notices(tmp_path):
    lines = [
        "Hut Trip: Messages and calls are end-to-end encrypted.",
        "Ann: we added milk",
        "Hut Trip: Ann added Cy Fay",
        "Hut Trip: Bo changed this group's icon",
        "Bo: Messages and calls are end-to-end encrypted, right?",
    ]
    path = write_file(tmp_path / "chat.txt", "".join(f"{ANDROID}{line}\n" for line in lines))
    assert [speaker for speaker, _ in read_messages(path)] == ["ann", "bo"]
    assert read_names(path) == {"Ann", "Bo", "Cy Fay"}


@pytest.mark.parametrize(
    "lines",
    [
        [f"Cy Fay: {LRM}Messages and calls are end-to-end encrypted.", "Ann: hi"],
        [f"Cy Fay: {LRM}Cy Fay hat die Gruppe erstellt.", "Ann: hi", "Bo: ok"],
    ],
)
def test_person_who_only_authors_a_notice_is_named(lines, tmp_path):
    assert "Cy Fay" in read_names(
        write_file(tmp_path / "chat.txt", "".join(f"{IPHONE}{line}\n" for line in lines))
    )


@pytest.mark.parametrize("timestamp", [ANDROID, IPHONE])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Bob:Hi", [("bob", "Hi")]),
        ("Bob Lee:at 10:30", [("bob lee", "at 10:30")]),
        ("+44 7700 900123:Hi", [("+44 7700 900123", "Hi")]),
        ("Ann van Dam:one thing: milk", [("ann van dam", "one thing: milk")]),
        ("Bob:): Hi", [("bob:)", "Hi")]),
        ("Bob added Cy:)", []),
        ("Bob changed the description to https://example.org", []),
        ("Bob hat den Termin auf 10:30 verschoben", []),
        ('Bob created group "Trip:May"', []),
    ],
)
def test_colon_without_space(timestamp, line, expected, tmp_path):
    path = write_file(tmp_path / "chat.txt", f"{timestamp}Ann van Dam: hi\n{timestamp}{line}\n")
    assert read_messages(path)[1:] == expected
