"""Texts in which invented personal data is run together with the things that confuse a recognizer."""

from hypothesis import strategies as st

PIECES = [
    *("jo@example.org", "help@example.com", "jo [at] example [dot] com", "jo at example dot com", "jo%40example.org"),
    *(
        "415-555-0132",
        "(415) 555-0132",
        "+44 20 7946 0958",
        "555 0132",
        "5550132",
        "０３-５８２９-８０８２",
        "020 7946 0958",
    ),
    *("4111 1111 1111 1111", "4111111111111111", "DE89 3704 0044 0532 0130 00", "536-90-4399", "536904399"),
    *("93.184.216.34", "2606:4700:4700::1111", "ftp://jo:pw1@example.org", "?password=", "ghp_" + "a1B2" * 9),
    *("-----BEGIN " + "PRIVATE KEY-----", "a1B2" * 8, "Bearer ", "api_key=", "EMP-12345", "<PHONE_NUMBER>", "<SECRET>"),
    *("Tel: ", "call me at ", "SSN ", "card ", " fax", "version ", "2024-01-15", "1", "23", "x", "word ", "é", "电话"),
    *' \n.-+()/@:,=%?<>"\\\u00a0',
    *("12345678-1234-4abc-9123-501800000009", "9f1234567890ab", "0.123456789"),
    *(" ", " ", "\\n", "%20", "plain words, " * 25),
]

MORE_PIECES = ["CPF ", "529.982.247-25", "DB_PASSWORD", " := ", "Tr0ub4dor&3", "appelez le ", "```", "blk_"]
ARCHIVE_PIECES = [
    "jo at example.org",
    "jo.smith\u00a0at example．org",
    "\nFrom: ",
    " wrote:",
    "  Mon Mar  2 10:00:00 2020",
]
awkward_texts = st.lists(st.sampled_from(PIECES + MORE_PIECES + ARCHIVE_PIECES), max_size=12).map("".join)
