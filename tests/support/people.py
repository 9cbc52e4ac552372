"""An invented person in many spellings and places, and other people's records that look like theirs."""

import base64
import json
import unicodedata

NAME, ADDRESS, PHONE = "Zoë Väisänen", "zoe.v@example.org", "+44 20 7946 0321"

_ENCODED = base64.b64encode(f"Signed, {NAME}\n".encode()).decode()
SPELLINGS = [
    *(NAME, "Zoe Vaisanen", "ZOË VÄISÄNEN", "zoe vaisanen", "Zoe Vaeisaenen", unicodedata.normalize("NFD", NAME)),
    *(
        "Väisänen, Zoë",
        "Vaisanen Zoe",
        "Zoë Väi\u00adsä\u200bnen",
        "Zoë\u00a0Väisänen",
        "Zoë\nVäisänen",
        "Ｚｏｅ Ｖａｉｓａｎｅｎ",
    ),
    *(
        "<b>Z</b>oë <i>Väisänen</i>",
        "Zoë<br>Väisänen",
        "Zo&euml; V&auml;is&#228;nen",
        "**Zoë** Väisänen",
        "Zoë Väisänen's",
    ),
    *(
        "https://example.org/by/zoe-vaisanen/",
        "?q=Zo%C3%AB+V%C3%A4is%C3%A4nen",
        "?q=Zo%EB%20V%E4is%E4nen",
        "zoe_vaisanen_cv",
    ),
    *(
        "ZoeVaisanenCV",
        "Väisänen, Zoë PhD",
        "ZoeVaisanen",
        "@zoevaisanen",
        json.dumps(NAME),
        "ZoÃ« VÃ¤isÃ¤nen",
        "作者Zoë Väisänen说",
    ),
    "=?utf-8?Q?Zo=C3=AB_V=C3=A4is=C3=A4nen?=",
    f"Content-Transfer-Encoding: base64\n\n{_ENCODED}\n\n--end",
    "Content-Transfer-Encoding: quoted-printable\n\nZo=C3=AB V=C3=A4is=\n=C3=A4nen",
    *(ADDRESS, "ZOE.V@EXAMPLE.ORG", f"<mailto:{ADDRESS}>", "zoe.v%40example.org", "zoe.v [at] example [dot] org"),
    *("zoe dot v at example dot org", "zoe.v(at)example.org", "zoe.v&#64;example.org"),
    *(PHONE, "020 7946 0321", "(020) 7946-0321", "+44 (0)20 7946 0321", "00442079460321", "tel:+442079460321"),
]
LOOK_ALIKES = [
    *(
        "Zoë Väisänenko",
        "Azoe Vaisanen",
        "Zoë Virtanen and Mia Väisänen",
        "I met Zoë. Väisänen was away",
        "Zoë",
        "Väisänen",
    ),
    *(
        "Mia Väisänen, Zoë Virtanen",
        "Zoë Väisänen-Park",
        "Anna-Zoë Väisänen",
        "azoe.v@example.org",
        "mia.zoe.v@example.org",
    ),
    *("zoe.v@example.org.uk", "zoe.v@example.organic", "zoe.w@example.org", "020 7946 0322", "+33 20 7946 0321"),
    *("92079460321", "2079460321.5", "0.2079460321", "(207) 946-0321"),
]
_LETTER = (
    "Dear {}, we are writing to tell you that the terms of your account will change on the first day of next month. "
    "You do not have to do anything, and your card will go on working as it did before. If you do not agree with the "
    "new terms, you may close the account free of charge at any of our branches or by writing to us at the address "
    "above. We thank you for your trust, and hope to serve you for many more years to come."
)
PLACES = {
    "text": lambda who, n: {"text": f"Note {n} came from {who} today"},
    "short reply": lambda who, n: {"text": "Me too.", "author": who},
    "form letter": lambda who, n: {"text": _LETTER.format(who)},
    "letter's field": lambda who, n: {"text": _LETTER.format("customer"), "to": {"lines": [n, who]}},
}
