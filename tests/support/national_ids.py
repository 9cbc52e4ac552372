"""Invented identity numbers with right check digits, in sentences that name them."""

import importlib
import random
import string

# By module of python-stdnum: a form, in which # is a digit and @ a letter, and the sentences.
FORMS = {
    "br.cpf": ("###.###.###-##", "Meu CPF é {}.", "cpf: {}"),
    "ca.sin": ("### ### ###", "Her SIN is {}.", "Social Insurance Number: {}"),
    "cn.ric": ("1101051985061#####", "身份证号码：{}。", "我的身份证是{}"),
    "de.idnr": ("## ### ### ###", "Meine Steuer-ID lautet {}.", "Steuerliche Identifikationsnummer: {}"),
    "es.dni": ("########@", "con DNI {} y domicilio", "D.N.I.: {}"),
    "fr.nir": ("1 85 05 78 ### ### ##", "Numéro de sécurité sociale : {}", "NIR {}"),
    "gb.nhs": ("### ### ####", "NHS number {}", "nhs_no={}"),
    "id.nik": ("317101####85####", "NIK: {}", "Nomor KTP saya {}"),
    "in_.aadhaar": ("#### #### ####", "My Aadhaar number is {}.", "आधार संख्या {}"),
    "it.codicefiscale": ("@@@@@@85T10H501@", "Codice fiscale: {}", "C.F. {}"),
    "jp.in_": ("#### #### ####", "マイナンバーは{}です", "個人番号：{}"),
    "kr.rrn": ("850615-1######", "주민등록번호: {}", "주민번호는 {}입니다"),
    "mx.curp": ("G@MJ850615HDFRRN0#", "Su CURP es {}", "curp: {}"),
    "nl.bsn": ("#########", "Mijn BSN is {}.", "burgerservicenummer {}"),
    "pl.pesel": ("850615#####", "PESEL: {}", "numer PESEL to {}"),
    "ru.inn": ("7707########", "ИНН {}", "мой инн: {}"),
    "tr.tckimlik": ("###########", "T.C. Kimlik No: {}", "TCKN {}"),
    "za.idnr": ("850615####08#", "ID number: {}", "SA ID {}"),
}


def numbers(scheme, count, *, valid=True):
    chance, check, form = random.Random(scheme), importlib.import_module(f"stdnum.{scheme}").is_valid, FORMS[scheme][0]
    fills = {"#": string.digits, "@": string.ascii_uppercase}
    found = []
    while len(found) < count:
        number = "".join(chance.choice(fills.get(mark, mark)) for mark in form)
        found += [number] * (check(number) == valid)
    return found


def sentences(scheme, count):
    """Each with its number. Every other one has no separators."""
    written = [
        one if at % 2 else one.translate(str.maketrans("", "", " .-")) for at, one in enumerate(numbers(scheme, count))
    ]
    return [(FORMS[scheme][1 + at // 2 % 2].format(number), number) for at, number in enumerate(written)]
