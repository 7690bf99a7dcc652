import pytest

from pairun.base.errors import InputError
from pairun.base.textfiles import decode_text
from tests.support.warehouse import Notices

GERMAN, CHINESE = "id,name\n1,Größenordnung\n", "-- 每日训练点击率模型\npai -name tensorflow;\n"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(GERMAN, "cp1252"), (CHINESE, "gbk"), *((text, each) for text in (GERMAN, CHINESE, "a=1\n") for each in UNICODE)],
)
@pytest.mark.parametrize("padding", [0, 30_001])
def test_each_encoding_is_read_wherever_its_first_sign_is(text, encoding, padding):
    text = "x,y\n" * padding + text * (1 + padding // 10)
    notices = Notices()
    assert decode_text(text.encode(encoding), "f", None, notices) == text
    assert ("--encoding" in notices) == (not encoding.startswith("utf-8"))


@pytest.mark.parametrize("text", ["°C", "½", "\u200b", "“x”", "😀", "Привет", "£5", "a\u00a0b", "µ"])
def test_utf8_is_never_taken_for_something_else(text):
    assert decode_text(text.encode(), "f") == text


def test_the_notice_shows_a_value_but_no_secret():
    notices = Notices()
    decode_text(GERMAN.encode("cp1252"), "f", None, notices)
    decode_text("password=Größenordnung\n".encode("cp1252"), "g", None, notices)
    assert "CP1252, which gives 'Größenordnung'" in notices.lines[0]
    assert "Größenordnung" not in notices.lines[1]


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "not all UTF-8"), ("klingon", "is unknown")])
def test_a_given_encoding_is_held_to(encoding, message):
    with pytest.raises(InputError, match=message):
        decode_text(GERMAN.encode("cp1252"), "f", encoding)


def test_a_run_takes_the_encoding_of_both_of_its_files(site):
    site.write("show.py", "import sys; print(ascii(sys.argv[1:]))")
    (site.root / "h.txt").write_bytes("a=Привет\n".encode("cp1251"))
    command = "pai -name tensorflow -Dscript=show.py -DhyperParameters=h.txt -DuserDefinedParameters=мир;"
    (site.root / "job.pai").write_bytes(command.encode("cp1251"))
    done = site.pairun("-f", "job.pai", "--encoding", "cp1251", check=0)
    assert ascii(["--a=Привет", "мир"]) in done.stdout and "--encoding" not in done.stderr
    assert site.pairun("-f", "job.pai", "--dry-run").stderr.count("use --encoding") == 2
