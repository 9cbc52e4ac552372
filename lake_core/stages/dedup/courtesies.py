"""Greetings and sign-offs, which are no part of the example that they surround.

A clause is one if it has a polite phrase and otherwise only small talk. One with any other word, a digit or a sign
stays, so an unknown greeting costs a copy that is kept, and never an example that is lost.
"""

import re


def _any_of(phrases: str) -> str:
    return "(?:" + "|".join(phrase.strip() for phrase in phrases.split(",")) + r")\b"


_HELLO = _any_of(
    """hello+, hi+, hiya, he+y+a?, howdy, yo, ahoy, aloha, greetings, salutations, dear, welcome, g'day, namaste,
    (?:good )?(?:morning|afternoon|evening), good day, hola, buen[oa]s (?:días|tardes|noches), bonjour, bonsoir, salut,
    hallo, guten (?:tag|morgen|abend), ciao, salve, buongiorno, olá, oi, bom dia, boa (?:tarde|noite), hej, hoi, cześć,
    dzień dobry, merhaba, привет, здравствуйте, добрый (?:день|вечер), مرحبا, السلام عليكم, नमस्ते, [你您]好, 大家好,
    こんにちは, こんばんは, 안녕하세요, xin chào"""
)
_THANKS = _any_of(
    """thanks, thank you, thx, ty, tia, cheers, regards, wishes, sincerely, yours, respectfully, (?:good)?bye,
    all the best, best(?=\\W*(?:[\\n\\x2c]|$)), warmly, take care, see you, (?:talk|speak) (?:soon|later), much obliged,
    (?:muchas )?gracias, saludos, merci(?: beaucoup| d'avance)?, cordialement, danke(?: schön| im voraus)?, vielen dank,
    (?:viele|beste) grüße, grazie(?: mille)?, obrigad[oa], bedankt, tack, dziękuję, teşekkürler, (?:заранее )?спасибо,
    شكرا, धन्यवाद, 谢谢[你您]?, 多谢, ありがとう(?:ございます)?, よろしくお願いします, 감사합니다, cảm ơn"""
)
_POLITE = _any_of(
    """please, pls, kindly, help(?:s|ed|ful|ing)?, assist(?:ance)?, hop(?:e|ing|efully), appreciated?, grateful,
    questions?, favou?r, sorry, excuse me, pardon, apologies, well, ok(?:ay)?, alright, here(?: is|'s| you go| goes)"""
)
_OPENING = _any_of(
    """how(?: are| is|'s| do you do), what(?: is|'s) up, sure, certainly, of course, absolutely, no problem, gladly,
    (?:nice|good|pleased|glad) to (?:meet|see), stuck, homework, wondering, (?:quick|another|new|next) (?:one|problem),
    for you, let(?: us|'s) (?:see|begin|start|go), por favor, s'il vous plaît, bitte, пожалуйста, 请问"""
)
_CLOSING = _any_of(
    """luck, have (?:an? \\w+ (?:day|one|evening|weekend|week)|fun), enjoy, let me know, feel free, hesitate,
    that(?: is|'s) (?:all|it), anything else, looking forward, happy \\w+ing, you(?: are|'re) welcome, makes? sense,
    sent from my \\w+, por favor, s'il vous plaît, bitte, пожалуйста"""
)
_SMALL_TALK = _any_of(
    """a, about, advance, again, ahead, all, am, an, and, another, answer, any, anybody, anyone, anything, are, as, ask,
    asking, assistant, at, attention, be, been, best, big, bit, bother, buddy, but, by, can, class, clear, colleagues?,
    could, day, do, does, doing, else, ever, everybody, everyone, exercise, find, finds, fine, folks, following, for,
    forward, friends?, from, further, get, give, glad, going, good, got, great, greatly, guys, hand, happy, has, have,
    hear, hearing, here, i, if, in, is, it, just, kind, last, like, little, look, lot, love, lovely, madam, many, mate,
    maths?, me, message, million, mind, moment, more, much, my, need, nice, now, of, oh, on, once, one, or, other, out,
    patience, problem, puzzle, quick, reading, really, reply, short, simple, sir, small, so, solution, solve, some,
    someone, something, soon, student, take, task, teacher, team, that, the, there, things, this, time, to, today, ton,
    too, trouble, truly, try, tutor, up, us, very, want, warm, was, we, week, will, with, work, would, you, your"""
)
_STOPS = ".,!?:;…。，！？：、،\n"
_DECORATION = "\\s\\-–—¡¿☀-➿\U0001f300-\U0001faff\ufe0f"
_CLAUSE = re.compile(rf"[^{_STOPS}]+[{_STOPS}\s]*")
_FILLER = rf"[{_STOPS}{_DECORATION}]|'(?:s|m|d|ll|re|ve)\b|{_SMALL_TALK}"
_GREETING, _SIGN_OFF = (
    re.compile(rf"(?:(?!{phrase})(?:{_FILLER}))*+(?:{phrase})(?:{phrase}|{_FILLER})*+")
    for phrase in (f"{_HELLO}|{_THANKS}|{_POLITE}|{_OPENING}", f"{_THANKS}|{_POLITE}|{_CLOSING}")
)
_NAME = r"(?:(?:Dr|Mrs?|Ms|Prof)\.? )?[A-Z][^\W\d]+(?: [A-Z][^\W\d]+)?"
_ADDRESS = re.compile(
    rf"(?i:{_HELLO}(?: there| again| dear| my)*)"
    rf"(?:(?:,? [^\W\d]+){{1,3}}!|(?: {_NAME}| [^\W\d]+)(?:[,!.:\n]| [-–—] )|, (?:{_NAME}|(?:my "
    rf"|dear )*(?i:{_SMALL_TALK}))[!.\n]| [-–—] )\s*"
)
_SIGNATURE = re.compile(rf"[,\-–—](?:(?<=,)|(?<=\s.)-*)\s*{_NAME}[.!]?$")
_THANKED = re.compile(rf"\b{_THANKS}(?: again| in advance| a lot| so much| very much)?[.!]?\s*$")
_LAST_CLAUSE = re.compile(rf"(?s).*[{_STOPS}]\s*(?=[^{_STOPS}\s])")
_RUN_ON = re.compile(rf" (?=[^\Wa-z])(?=(?i:{_THANKS}|{_POLITE}|good luck))")  # as after an answer with no full stop
# What a site prints above or below a text.
_STAMP = (
    r"(?:(?:last )?(?:updated|modified|edited|posted|published|reposted|retrieved)(?=[.:]| on | at "
    r"| by | \d| \w+ \d\d?, )"
    r"|copyright (?=[\d(©])|©"
    r"|(?:views|visitors|comments|likes|shares):? \d|\d[\d,.]*k? (?:views|visitors|comments|likes|shares)\W*$)"
    r"[^\n?]{0,60}?(?:\.(?!\S)|$)"
)
_STAMPS_ABOVE = re.compile(rf"(?:{_STAMP}\s*)+", re.IGNORECASE | re.MULTILINE)
_STAMPS_BELOW = re.compile(rf"[.!?\n]\s*(?:{_STAMP}\s*)+\Z", re.IGNORECASE | re.MULTILINE)
_REACH = 160  # characters, at either end


def without_courtesies(text: str) -> str:
    """A text that has nothing else stays whole."""
    text = text.replace("’", "'").strip()
    return _before_sign_off(text[_after_greeting(text) :]) or text


def without_stamps(text: str) -> str:
    above = _STAMPS_ABOVE.match(text)
    below = _STAMPS_BELOW.search(text, max(0, len(text) - _REACH))
    return text[above.end() if above else 0 : below.start() + 1 if below else None] or text


def _after_greeting(text: str) -> int:
    address = _ADDRESS.match(text)
    at = address.end() if address else 0
    while at < _REACH and (clause := _CLAUSE.match(text, at)) and _GREETING.fullmatch(clause[0].lower()):
        at = clause.end()
    return at


def _before_sign_off(text: str) -> str:
    text = text.removesuffix(" :)")
    start = max(0, len(text) - _REACH)
    name = _SIGNATURE.search(text, start)
    is_signed = name and _THANKED.search(text[start : name.start()].lower())
    stop, found = name.start() if name and is_signed else len(text), len(text)
    while (at := _sign_off_at(text, start, stop)) is not None:
        stop = found = at
    return text[:found].rstrip()


def _sign_off_at(text: str, start: int, stop: int) -> int | None:
    """Where the last clause before `stop` begins, if it is one."""
    before = _LAST_CLAUSE.match(text, start, stop)
    first = before.end() if before else start
    for at in (first, *(gap.end() for gap in _RUN_ON.finditer(text, first, stop))):
        # After a colon comes the input or the answer, however polite.
        if at > start and _SIGN_OFF.fullmatch(text[at:stop].lower()) and not text[:at].rstrip().endswith((":", "：")):
            return at
    return None
