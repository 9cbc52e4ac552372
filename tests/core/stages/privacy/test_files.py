"""Secrets and personal data in the files where they really lie. «» marks what must go, and the rest must stay."""

# ruff: noqa: E501

import json
import re

import pytest

from tests.core.stages.privacy.test_secrets import screened

SHA512 = "$6$Qx1vN8aZ$" + "k3JdP9sLw0eRtY7uIoA2fGhZxC5vB8nM1qW4eR6tY.uI/oP9aS3dF5gH7jK0lZ2xC4vB6nM8qW1eR3tY5uI7o0"
BCRYPT = "$2y$10$N9qo8uLOickgx2ZMRZoMyeKd7gcfl7p92ldGxad68LJZdL17lhWy."
MD5 = "5f4c3b7aa765d61d8327de1b882cf99a"

SECRETS = {
    "filezilla": '<Server>\n<Host>ftp.example.com</Host>\n<User>ann</User>\n<Pass encoding="base64">«c3Vuc2hpbmU=»</Pass>',
    "shadow": f"root:«{SHA512}»:19000:0:99999:7:::\ndaemon:*:19000:0:99999:7:::\nold:«rq9Xex6ZhoB.A»:12000:0:99999:7:::",
    "htpasswd": f"ann:«$apr1$r31Kp0Zx$HqJZimcKQFAMYayBlzkrA/»\nbob:«{BCRYPT}»\ncy:«{{SHA}}VBPuJHI7uixaa6LQGWx4s+5GKNE=»\ndi:«rq9Xex6ZhoB.A»",
    "htdigest": f"ann:Private Area:«{MD5}»\n",
    "pwdump": f"Administrator:500:«aad3b435b51404eeaad3b435b51404ee:{MD5}»:::",
    "hashes in prose": "The row had «pbkdf2_sha256$600000$Zk3mQ9xP$dGhpcyBpcyBub3QgYSByZWFsIGhhc2g9PQ==» and «$P$Bq7Zx2Lw9Rt4Vb8Nk1Hs6Jd3Fk0Pa1.» in it",
    "argon2": "«$argon2id$v=19$m=65536,t=3,p=4$c29tZXNhbHQ$RdescudvJCsgt3ub+b+dWRWJTmaaJObG»",
    "mysql": "GRANT ALL ON *.* TO app IDENTIFIED BY PASSWORD '«*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19»';",
    "insert": f"INSERT INTO `users` (`id`, `login`, `password`) VALUES (1,'ann','«{MD5}»'),\n(2,'it''s','«sunshine»');",
    "dump": f"CREATE TABLE `u` (\n`id` int(11),\n`user_pass` varchar(64),\n`email` text\n);\nINSERT INTO `u` VALUES (1,'«{MD5}»',NULL);",
    "copy": f"COPY public.accounts (id, username, password_hash) FROM stdin;\n1\tann\t«{MD5}»\n2\tbob\t\\N\n\\.\n",
    "role": "CREATE ROLE app WITH LOGIN PASSWORD '«marmalade»';\nCREATE USER ann IDENTIFIED BY '«tangerine»';",
    "netrc": "machine api.example.com login ann password «sunshine»\nmachine b.example.com\n  login bob\n  password «p@ss;w0rd(»\n",
    "pgpass": "#hostname:port:database:username:password\ndb.example.com:5432:shop:app:«sunshine»\n*:*:*:postgres:«a\\:b9»",
    "npmrc": "registry=https://npm.example.com\n_auth=«YWRtaW46aHVudGVyMjI=»\n//npm.example.com/:_password=«aHVudGVy»\n//npm.example.com/:username=ann",
    "wordpress": "define( 'DB_USER', 'wp' );\ndefine( 'DB_PASSWORD', '«sunshine»' );\ndefine('AUTH_SALT',  '«t`D K%X:>xy|e-Z(BXb/f(Ur`8#~UzUQG-^_Cs_GHs5U-&Wb?pgn^p8(2@}IcnCa»');",
    "my.cnf": "[client]\nuser = root\npassword = «sunshine»\nhost = localhost",
    "env": "export SMTP_PASSWORD=«sunshine»\nIRC_PASS=«marmalade»\nDEBUG=true",
    "sftp.json": '{\n "host": "example.com",\n "user": "root",\n "pass": "«hunter»",\n "passphrase": "«open the gate»"\n}',
    "yaml": "production:\n  username: shop\n  password: «sunshine»  # rotate it\n  pool: 5",
    "msmtp": "account work\nhost smtp.example.com\nuser ann\npassword «sunshine»\n",
    "esmtp": 'hostname smtp.example.com:587\nusername "ann"\npassword "«sunshine»"\n',
    "mutt": 'set imap_user = "ann"\nset imap_pass = "«sunshine»"',
    "fetchmail": 'poll pop.example.com proto POP3\n  user "ann" there with password "«sunshine»" is ann here',
    "redis": "port 6379\nrequirepass «sunshine»\n",
    "slapd": 'rootdn "cn=admin"\nrootpw «sunshine»\n',
    "odbc": "Server=db;Database=shop;Uid=sa;Pwd=«sunshine»;Encrypt=yes",
    "tomcat": '<user username="tomcat" password="«sunshine»" roles="manager"/>',
    "hadoop": "<property><name>db.user</name><value>hive</value></property>\n<name>db.password</name>\n<value>«sunshine»</value>",
    "wifi": 'network={\n ssid="Home"\n psk="«correct horse battery»"\n}',
    "windows wifi": "<keyType>passPhrase</keyType>\n<keyMaterial>«sunshine»</keyMaterial>",
    "cisco": "enable secret 5 «$1$mERr$hx5rVt7rPNoS4wqbXKX7m0»\nusername ann password 7 «0822455D0A16»\nsnmp-server community «marmalade» RO\ncrypto isakmp key «tangerine» address 0.0.0.0",
    "mikrotik": "/ppp secret\nadd name=ann password=«sunshine» profile=default user=ann",
    "ipsec": 'vpn.example.com %any : PSK "«sunshine»"\nann : EAP "«marmalade»"',
    "postfix": "[smtp.example.com]:587 ann:«sunshine»",
    "openvpn": "<auth-user-pass>\nann\n«sunshine»\n</auth-user-pass>",
    "subversion": "K 8\npassword\nV 8\n«sunshine»\nK 8\nusername\nV 3\nann\nEND",
    "django": "SECRET_KEY=«django-insecure-k9#x2(v!q8z@w5m^7r&t1y*u3i)o0p-a»\nSMTP_USER=app\nSMTP_PASSWORD='«wint3r Garden!»'\n",
    "cookies": "Cookie: theme=dark; sessionid=«k2j9x7q4m1z8c5v3b6n0»\nSet-Cookie: PHPSESSID=«9f8e7d6c5b4a39281706f5e4»; path=/",
    "database": "postgres://app:«p@ss/w0rd#9»@db.example.org/x",
    "german": "Name;Telefon;Passwort\nAnn;«030 901820»;«sonnenschein»",
    "export": "name,url,username,password\nShop,https://example.com,ann,«sunshine»\nMail,https://example.org,ann,«p@ss!»",
}  # fmt: skip
PERSONAL = {
    "csv": 'name,phone,city\nAnn,«5550132»,Leeds\n"Lee, Bo","«020 7946 0321»",York\nCy,n/a,Hull',
    "markdown": "Staff:\n\n| Name | Mobile No. |\n|---|---|\n| Ann | «7946 0321» |\n| Bo | «79460322» |\n\nWe sold 79460323.",
    "html": "<table>\n<tr><th>Name</th><th>Phone</th><th>Date of birth</th></tr>\n<tr><td>Ann</td>\n<td class=a><b>«79460321»</b></td><td>«1984-03-12»</td></tr></table>",
    "two lines": 'name,address,dob\nAnn,"1 Mill Lane\nLeeds",«1984-03-12»\nBo,Hull,«1985-04-13»',
    "vcard": "BEGIN:VCARD\nBDAY:«1984-03-12»\nEND:VCARD",
    "aligned": "Name       Phone\nAnn Lee    «79460321»\nBo         «79460322»",
    "one column": "phone\n«79460321»\n«79460322»\n",
    "more columns": "id;dob;passport_no\n1;«12.03.1984»;«X1234567»\n2;;«123456789»",
    "named value": '[{"name": "phone", "value": "«5550132»"}]',
    "log": '«5.9.4.80» - - [10/Oct/2020:13:55:36 +0000] "GET / HTTP/1.1" 200 1\n«2.3.4.5» 2020-10-10 13:55:36 refused',
    "birth": "Date of birth: «12 March 1984». DOB «03/12/1984», and I was born on «March 12th, 1984». Geburtsdatum: «12.03.1984»",
    "passport": "Passport No. «X1234567», and my passport number is «533380006».",
}  # fmt: skip
UNCHANGED = [
    "def connect(user, password):\n    self.user = user\n    password = lookup\n    return login(user, password=word)",
    "class Account:\n    user: str\n    password: str\n    host: str",
    "Username: required\nPassword: required\n",
    '{"username": "Usuario", "password": "Contraseña", "user_password": "Mot de passe"}',
    "password required pam_unix.so\nuser ann\npasswd: files systemd",
    "[db]\nuser = ann\npassword = ${DB_PASSWORD}\nask_password = never\nsecret = changeme",
    "The user must pass muster, and the host keeps a secret garden\n",
    "| option | type |\n|---|---|\n| user | string |\n| password | string |\n| timeout | number |",
    "name,pass,score\nAnn,distinction,71",
    "month,desktop,mobile\nMay,1200000,2500000",
    "It costs $1$ or $5$x, and $P$ is prime. hash:Administrator\nnote:Documentation",
    "Ada Lovelace was born on 10 December 1915, and her passport expired in 1952.",
    "2.6.1.3 Getting started\n1.2.3.4 - 2020-01-01",
]


def marked(template):
    return re.sub("[«»]", "", template), re.sub("«[^»]*»", "<>", template)


@pytest.mark.parametrize("name", [*SECRETS, *PERSONAL])
def test_the_value_goes_and_the_rest_stays(name):
    text, expected = marked((SECRETS | PERSONAL)[name])
    assert re.sub(r"<[A-Z_]{6,}>", "<>", screened(text)) == expected


@pytest.mark.parametrize("text", UNCHANGED)
def test_what_only_looks_like_one_stays(text):
    assert screened(text) == text


def test_none_is_published_under_the_defaults(box):
    templates = [*SECRETS.values(), *PERSONAL.values()]
    fields = [{"name": "phone", "value": "5550132"}, {"value": "sunshine", "key": "password"}]
    box.configure({"files": {"quality": "none", "near_dedup": False, "extra_fields": ["fields"]}})
    box.land("files", [{"text": marked(template)[0], "fields": fields} for template in templates])
    assert box.cli("build").status == 0
    rows = box.rows()
    published = json.dumps([(row["text"], row["metadata"]) for row in rows], ensure_ascii=False)
    values = [value for template in templates for value in re.findall("«([^»]*)»", template)]
    assert len(rows) == len(templates) and [value for value in values if value in published] == []


def test_a_setting_for_older_rules_is_refused_with_the_fix(box):
    box.configure({"a": {"pii": {"rules": 1}}})
    assert "delete `rules`" in box.cli("status").err
