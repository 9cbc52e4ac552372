import pytest

from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import read, reasons
from tests.support import fuzzing


@pytest.mark.forks
def test_no_parser_fails_on_a_few_mutations():
    found = {name: list(fuzzing.failures(*target, range(25))) for name, target in fuzzing.targets().items()}
    assert len(found) > 40 and not any(found.values()), found


@pytest.mark.forks
@pytest.mark.parametrize(
    "fault, problem",
    [("1 / 0", "ZeroDivisionError"), ("bytearray(2 << 30)", "MemoryError"), ("while 1: 0", "over 0.2 s")],
)
def test_the_fuzzer_tells_of_an_error_and_of_passing_a_cap(fault, problem, monkeypatch):
    monkeypatch.setattr(fuzzing, "SECONDS", 0.2)
    sample = b"a sample of some length"
    found = dict(fuzzing.failures(sample, lambda data: data == sample or exec(fault), range(4)))
    assert len(found) > 1 and all(problem in one for one in found.values())


def test_a_pdf_whose_text_has_a_long_run_of_zero_bytes_is_reported():
    data = papers.pdf("The kiln is hot.").replace(b"kiln", b"\0" * 100_000 + b"kiln" + b"\0" * 2000)
    assert reasons(read("a.pdf", data)) in ([None], ["unreadable"], ["undecodable"])


def test_a_mail_with_an_endless_content_type_is_refused():
    data = papers.message("Kiln", "Hot.").as_bytes().replace(b"text/plain;", b"text/plain;" + b" c" * 20_000)
    assert reasons(read("a.eml", data)) == ["unreadable"]


def test_a_mail_with_no_real_charset_can_be_searched():
    data = papers.message("Grüße", "Hot.").as_bytes().replace(b"=?utf-8?", "=?utf-²?".encode())
    assert fuzzing.searched("a.eml", data)[0].count("Hot.")


@pytest.mark.parametrize("field", ["messages", "tools"])
def test_a_conversation_with_a_number_too_long_for_python_is_refused(field):
    call = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1 + (field == "messages")}}}],
    }
    tools = [{"name": "add", "parameters": {"maximum": 1 + (field == "tools")}}]
    data = samples.jsonl([{"messages": [{"role": "user", "content": "Add"}, call], "tools": tools}])
    assert reasons(read("a.jsonl", data, kind="chat")) == [None]
    assert reasons(read("a.jsonl", data.replace(b"2", b"9" * 5000), kind="chat")) == ["unreadable"]


def test_an_endless_size_is_a_mistake_in_the_settings(box):
    box.configure(shard_size="1e999MB")
    assert "expected a size such as 256MB" in box.cli("status").err
