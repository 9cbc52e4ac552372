"""Phone numbers without a country code, after the words that lead up to one in the main languages."""

import re
from collections.abc import Iterator

from lake_core.base.pii import PHONE, Finding
from lake_core.stages.privacy.recognizers.phones import RUN, could_be_a_phone, count_digits, is_mathematics

# The starts of words, so that they cover each one's forms.
_STEMS = (
    "appel", "joign", "joindre", "portable", "téléphon", "telephon", "coordonnées", "mon numéro",  # French
    "llam", "llám", "teléfon", "telefon", "móvil", "mi número", "contacto", "contáct", "contactez",  # Spanish
    "ligue", "ligar", "liga para", "telemóvel", "celular", "contato", "meu número",  # Portuguese
    "ruf ", "rufe", "anruf", "erreich", "handy", "durchwahl", "festnetz", "meine nummer",  # German
    "chiam", "cellular", "contatt", "mio numero", "recapito",  # Italian
    "bel ", "bellen", "bereikbaar", "mobiel", "mijn nummer", "zadzwo", "dzwo", "komórk", "mój numer",  # Dutch, Polish
    "звон", "позвон", "перезвон", "телефон", "мобильн", "мой номер", "дзвон",  # Russian, Ukrainian
    "arayın", "ulaş", "cep ", "numaram", "hubungi", "telepon", "nomor hp", "no hp", "điện thoại", "gọi", "sđt",
)  # fmt: skip
_UNSPACED = (
    "致电", "拨打", "撥打", "联系", "聯絡", "热线", "手机", "电话", "連絡", "電話",
    "携帯", "휴대폰", "핸드폰", "전화", "연락",
    "اتصل", "جوال", "هاتف", "موبايل", "تماس", "मोबाइल", "संपर्क", "कॉल", "फ़ोन", "फोन", "ফোন", "মোবাইল", "เบอร์", "טלפון",
)  # fmt: skip
ANY_CUE = "|".join([*_STEMS, *_UNSPACED])
_CUE = re.compile(rf"(?:(?<!\w)(?:{'|'.join(_STEMS)})|{'|'.join(_UNSPACED)})[^\d.!?\n=/_\"]{{0,36}}\Z")
_ANY_CUE = re.compile(ANY_CUE)  # far quicker to rule out
_REACH = 56
GATE = f"(?i:{ANY_CUE})"


def find_phones(text: str, start: int, end: int) -> Iterator[Finding]:
    for run in RUN.finditer(text, start, end):
        first, last = run.span()
        before = text[max(0, first - _REACH) : first].lower()
        cued = 8 <= count_digits(run[0]) <= 13 and _ANY_CUE.search(before) and _CUE.search(before)
        if not cued or re.match(r"[A-Za-z#-]", text[first - 1]):
            continue
        if could_be_a_phone(text, first, last) and not is_mathematics(text, first, last):
            yield Finding(first + (run[0][0] == "(" and ")" not in run[0]), last, PHONE)
