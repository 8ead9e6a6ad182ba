"""Distinguishes text that WhatsApp generates from text that a user wrote, by its markup or its wording."""

import re

from mph_tasks.ingest.readers.records import REASON_DELETED, REASON_MEDIA

# The left-to-right mark. In every locale, an iPhone puts it before generated text, and before the timestamp
# of an attachment. `is_marked` below means the latter.
SYSTEM_TEXT_MARK = "\u200e"
# `<Media omitted>` in any language, but not an HTML tag such as `<b>`.
SYSTEM_LABEL = r"<(?![a-z]+[ >/])(?=[^<>]*[ \x80-\uffff])[^\W\d_][^<>=@/]{2,60}>"
EDITED_SUFFIX = re.compile(rf"\s{SYSTEM_TEXT_MARK}?{SYSTEM_LABEL}$")
ATTACHMENT = re.compile(
    rf"{SYSTEM_LABEL}|[A-Z]{{3}}-\d{{8}}-WA\d+\.\w* \(.*\)|.*<[^<>]{{1,30}}: \d{{8}}-[^<>]{{1,200}}>"
    r"|(?:image|video|audio|sticker|GIF|Contact card|.* document) omitted"
)
# The lines that follow one of these are not a caption.
CAPTIONLESS_ATTACHMENT = re.compile(
    r".{1,200}\.\w+ \((?:file attached|Datei angehängt|archivo adjunto|fichier joint|arquivo anexado"
    r"|bestand bijgevoegd|dosya ekli|file allegato)\)|.{1,200}\.vcf \(.*\)"
    r"|POLL:|null|live location shared|Missed (?:group )?(?:voice|video) call"
)
DOCUMENT_SUFFIX = re.compile(
    r"(?:•|\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|zip|txt|csv|vcf|epub))$", re.IGNORECASE
)
LOCATION_SUFFIX = re.compile(r": https://maps\.google\.com/\?q=-?[\d.]+,-?[\d.]+$")
DELETION_NOTICES = {
    "This message was deleted",
    "You deleted this message",
    "Diese Nachricht wurde gelöscht",
    "Du hast diese Nachricht gelöscht",
    "Se eliminó este mensaje",
    "Eliminaste este mensaje",
    "Ce message a été supprimé",
    "Vous avez supprimé ce message",
    "Questo messaggio è stato eliminato",
    "Hai eliminato questo messaggio",
    "Mensagem apagada",
    "Esta mensagem foi apagada",
    "Você apagou esta mensagem",
    "Dit bericht is verwijderd",
    "U hebt dit bericht verwijderd",
    "Bu mesaj silindi",
    "Pesan ini telah dihapus",
    "Сообщение удалено",
}
# The first sentence of the encryption notice. Its wording varies between versions.
ENCRYPTION_NOTICE = re.compile(
    r"(?:Messages (?:and calls are|(?:you send )?to this [a-z ]{4,30} secured with) end-to-end encrypt\w+"
    r"|Nachrichten(?: und Anrufe|, die du| in diese)[^.?]{0,80} Ende-zu-Ende.[Vv]erschlüssel[\w ]+"
    r"|(?:Los mensajes y las llamadas|Las llamadas y los mensajes)[^.?]{0,80} de extremo a extremo"
    r"|Les messages et (?:les )?appels[^.?]{0,80} de bout en bout"
    r"|I messaggi e le chiamate[^.?]{0,80} end-to-end"
    r"|As mensagens e (?:as )?(?:chamadas|ligações)[^.?]{0,80} pont[ao] a pont[ao](?: e ficam [^.?]{1,80})?"
    r"|Berichten en (?:gesprekken|oproepen)[^.?]{0,80} end-to-end.(?:versleuteld|encryptie)"
    r"|Mesajlar ve aramalar uçtan uca şifre\w+"
    r"|Pesan dan (?:panggilan|telepon)[^.?]{0,80} end-to-end"
    r"|Сообщения и звонки защищены сквозным шифрованием)(?:\.|$)"
)
SETTINGS_NOTICE = re.compile(r".{1,80}? (?:changed|deleted) (?:the|this) (?:group|subject|settings)\b.*")
MEMBERSHIP_NOTICE = re.compile(
    r"(.{1,80}?) (?:(?:added|removed) (.+)|left|was added|joined using .*|created (?:this )?group.*)"
)


def is_encryption_notice(text: str) -> bool:
    return bool(ENCRYPTION_NOTICE.match(text.replace("\xa0", " ").lstrip(f"{SYSTEM_TEXT_MARK} 🔒")))


def is_group_event(text: str) -> bool:
    """Return whether `text` has the wording of an English notice on a group's members or settings."""
    text = text.replace(SYSTEM_TEXT_MARK, "").rstrip(".")
    return bool(MEMBERSHIP_NOTICE.fullmatch(text) or SETTINGS_NOTICE.fullmatch(text))


def is_iphone_notice(text: str, *, is_marked: bool) -> bool:
    """Return whether `text`, which an iPhone attributes to an author, is a notice."""
    if not text.startswith(SYSTEM_TEXT_MARK):
        return False
    unmarked_text = text.removeprefix(SYSTEM_TEXT_MARK)
    if unmarked_text.startswith(("@", "+")):  # the mark also precedes a mention or a phone number
        return bool(MEMBERSHIP_NOTICE.fullmatch(text))
    return not is_marked and unmarked_text.rstrip(".") not in DELETION_NOTICES


def extract_user_text(text: str, *, is_marked: bool) -> tuple[str, str]:
    """Return the part of `text` that its author wrote, such as a caption, and any exclusion reason."""
    if text.endswith(">"):
        text = EDITED_SUFFIX.sub("", text)
    if is_marked and SYSTEM_TEXT_MARK in text:
        caption = text.partition(SYSTEM_TEXT_MARK)[0].strip()
        return (caption, "") if caption and not DOCUMENT_SUFFIX.search(caption) else ("", REASON_MEDIA)
    text = text.replace(SYSTEM_TEXT_MARK, "")
    if text.rstrip(".") in DELETION_NOTICES:
        return "", REASON_DELETED
    first_line, _, caption = text.partition("\n")
    first_line = first_line.strip()
    if ATTACHMENT.fullmatch(first_line):
        return (caption, "") if caption.strip() else ("", REASON_MEDIA)
    if CAPTIONLESS_ATTACHMENT.fullmatch(first_line) or LOCATION_SUFFIX.search(text):
        return "", REASON_MEDIA
    return text, ""


def list_notice_names(notice: str) -> list[str]:
    """Return the names in an English membership notice, since those people may never write a message."""
    if not (match := MEMBERSHIP_NOTICE.fullmatch(notice.rstrip("."))):
        return []
    names = [match[1], *re.split(r",? and |, ", match[2] or "")]
    return [name for name in names if name.lower() != "you" and not re.match(r"(?:the|this|a|\d+) ", name)]
