import json

import pytest

from engine import open_messages, records
from engine.records import read_records
from engine.types import MAX_TEXT_LENGTH, EngineError, Message, Turn

EXPECTED = [Message("café, anyone?", "hi"), Message("no")]
CSV = 'text,post\n"café, anyone?",hi\nno,\n'
JSON_LINES = '{"text": "café, anyone?", "post": "hi"}\n{"text": "no"}\n'


def read(tmp_path, content, name="rows.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_records(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.csv", CSV.encode("utf-8-sig")),
        ("a.csv", CSV.encode("utf-16")),
        ("a.csv", CSV.encode("cp1252")),
        ("a.csv", CSV.replace("\n", "\r\n")),
        ("a.csv", "My server\n\n Post ;TEXT\nhi;café, anyone?\n;\n\n;no"),
        ("a.txt", "Message\tPost\ncafé, anyone?\thi\nno\n"),
        ("a.jsonl", JSON_LINES),
        ("a.jsonl", JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("a.txt", f"```json\n{JSON_LINES}```\n"),
        ("a.csv", f"```csv\n{CSV}```"),
        ("a.csv", CSV.replace("text", "Message Content")),
        ("a.csv", 'message,text,post\n1,"café, anyone?",hi\n2,no,\n'),
        ("a.json", '[\n  {"text": "café, anyone?", "post": "hi"},\n  "no"\n]'.encode("utf-16")),
        ("a.txt", '```\n[{"Contents": "café, anyone?", "post": "hi"}, {"Contents": "no"}]\n```'),
        ("a.json", '{\n "text": "café, anyone?",\n "post": "hi"\n}\n{\n "text": "no"\n}'),
        ("a.txt", JSON_LINES.replace('"text"', '"Text"').replace('"no"', '"no", "post": null')),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert [record.message for record in read(tmp_path, content, name)] == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "body,reply\nhi,there\n", 'no "text" column'),
        ("a.csv", "text,post\na,b,c\n", "line 2 has more cells"),
        ("a.csv", "text,Text\na,b\n", "appears twice"),
        ("a.csv", 'text\n"never closed\n', "not valid CSV"),
        ("a.csv", "content,message\nhi,1\n", '"content" and "message" could each be the text'),
        ("a.json", '[{"text": "a"}, {"text": ', "not valid JSON after message 1"),
        ("a.csv", "author,date,text\nann,hi\n", "line 2 has fewer cells"),
        ("a.xlsx", b"PK\x03\x04\x00\x00\x00", "not a text file"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not JSON"),
        ("a.jsonl", '{"post": "a"}\n', 'line 1 has no "text"'),
        ("a.jsonl", '{"text": ["a"]}\n', "must be text"),
        ("a.csv", "text\n" + "a" * (MAX_TEXT_LENGTH + 1), "over the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, content, cause):
    with pytest.raises(EngineError, match=cause):
        [record.message for record in read(tmp_path, content, name)]


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 10)
    with pytest.raises(EngineError, match="Split it"):
        read(tmp_path, CSV)


def test_labels_are_read_as_people_type_them(tmp_path):
    rows = read(tmp_path, "Text;Ad hominem;Hate;Types\na;YES;0;Stupidity, other\nb;;true;\n")
    found = [(row["ad_hominem"], row["hate"], row["types"]) for row in (record.labelled() for record in rows)]
    assert found == [(1, 0, ["stupidity", "other"]), (None, 1, [])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("text,label\na,1\n", "name the column"), ("text,hate\na,maybe\n", "1 or 0"), ("text\na\n", "no label")],
)
def test_an_ambiguous_label_is_not_guessed(tmp_path, content, cause):
    with pytest.raises(EngineError, match=cause):
        read(tmp_path, content)[0].labelled()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "no", "author": "vic", "history": [{"author": "ivy", "text": "hi"}], "reply_to": 0}'),
        ("a.jsonl", '{"Text": "no", "Author": "vic", "History": ["ivy: hi"], "reply_to": "ivy"}'),
        ("a.csv", 'author;text;post;history\nvic;no;hi;"[{""author"": ""ivy"", ""content"": ""hi""}]"'),
        ("a.csv", 'author,text,post,history\nvic,no,hi,"ivy: hi\n"'),
    ],
)
def test_a_conversation_is_read_however_it_is_written(tmp_path, name, content):
    [record] = read(tmp_path, content, name)
    assert record.message == Message("no", "hi", author="vic", history=(Turn("ivy", "hi"),), post_author="ivy")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('"history": 3', "must be a list"),
        ('"history": [{"author": "ivy"}]', 'needs a "text"'),
        ('"history": ["ivy: hi"], "reply_to": 1', "must be a speaker in the history"),
    ],
)
def test_a_broken_conversation_is_named(tmp_path, fields, cause):
    with pytest.raises(EngineError, match=f"line 1.*{cause}"):
        _ = read(tmp_path, f'{{"text": "no", {fields}}}', "a.jsonl")[0].message


def test_plain_lines_are_messages(tmp_path):
    lines = [
        "[12:01] well, that went badly",
        'she said "no"',
        "message",
        "{hugs} all",
        "text me when you get there, ok",
    ]
    assert [record.message.text for record in read(tmp_path, "\n\n".join(lines) + "\n```\n", "a.txt")] == lines


def test_a_late_accent_decides_the_encoding(tmp_path):
    assert read(tmp_path, ("text\n" + "plain\n" * 20_000 + "café\n").encode("cp1252"))[-1].message.text == "café"


def test_an_export_is_read_as_a_conversation(tmp_path):
    said = [("ivy", "hi", False), ("Dyno", "beep", True), ("vic", "no", False), ("ivy", "later", False)]
    messages = [
        {"id": str(id_), "timestamp": f"2026-01-01T{10 + id_ // 3}:00:00+01:00", "content": text}
        | {
            "author": {"name": "x", "nickname": name, "isBot": bot},
            "reference": {"messageId": "0"} if id_ == 2 else None,
        }
        for id_, (name, text, bot) in enumerate(said)
    ]
    export = {"guild": {"id": "7"}, "channel": {"id": "8", "name": "general"}, "messages": messages}
    (path := tmp_path / "export.json").write_text(json.dumps(export))
    with open_messages(path) as file:
        _, bot, reply, later = file
    assert reply.message == Message("no", "hi", author="vic", history=(Turn("ivy", "hi"),), post_author="ivy")
    assert (reply.row, reply.at.hour, reply.channel, reply.link) == (
        3,
        9,
        "general",
        "https://discord.com/channels/7/8/2",
    )
    assert (len(file), bot.by_member, later.message.history) == (4, False, ())


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2026-03-25 10:00", 25),
        ("25.03.2026 10:00", 25),
        ("3/25/2026 10:00 AM", 25),
        ("04/03/2026", None),
        ("10:00", None),
        ("46106.5", 25),
        ("1774432800000", 25),
    ],
)
def test_a_date_is_read_unless_it_is_ambiguous(tmp_path, written, day):
    (path := tmp_path / "chat.csv").write_text(f"Author,Date,Content\nivy,{written},hi\n")
    with open_messages(path) as file:
        assert [one.at and one.at.day for one in file] == [day]


def test_one_date_settles_the_order_for_all_and_a_backwards_file_is_named(tmp_path):
    (path := tmp_path / "chat.csv").write_text("Author,Date,Content\nivy,13/03/2026,b\nivy,04/03/2026,a\n")
    with open_messages(path) as file:
        assert [one.at.day for one in file] == [13, 4] and "newest rows first" in file.warning
