import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairun.base.errors import InputError
from pairun.base.urls import OssUrl, parse_oss_url
from pairun.config.settings import Settings
from pairun.storage.filesystems import Location, display, local_path, locate, open_files

HOST = "oss-cn-beijing-internal.aliyuncs.com"
ROLE = "acs:ram::1234:role/aliyunodpspaidefaultrole"
SETTINGS = Settings("/home", "/buckets", "/warehouse")


@pytest.mark.parametrize(
    "url",
    [
        f"oss://demo.{HOST}/a/b/",
        f"OSS://demo.{HOST}//a/./b//",
        f"oss://demo/a/b/?role_arn={ROLE}&host={HOST}",
        f"oss://demo/a/b/?host={HOST}&role_arn={ROLE}",
        f"oss://demo/a/?host={HOST}&role_arn={ROLE}/b/",
        f"oss://demo?role_arn={ROLE}&host={HOST}/a/b/",
        f"oss://demo\x01id=ID\x02key=SE/CRET\x02host={HOST}/a/b/",
        f"oss://demo\\x01id=ID\\x02key=SECRET\\x02host={HOST}/a/b/",
        f"oss://demo\x01host={HOST}\x02role_arn={ROLE}/a/b/",
    ],
)
def test_every_spelling_names_the_same_object(url):
    assert parse_oss_url(url) == OssUrl("demo", "a/b/", HOST)
    assert display(url) == "oss://demo/a/b/"


@pytest.mark.parametrize("key", ["part-?.csv", "part-0000?", "数据/a b%20c", "ds=1/x"])
def test_wildcards_and_odd_names_are_kept(key):
    assert parse_oss_url(f"oss://demo/{key}").key == key


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("oss://", "no valid bucket"),
        ("oss://../x", "no valid bucket"),
        ("oss://a b\x01id=I\x02key=SECRET/x", "no valid bucket"),
        ("oss://demo\x01id=I\x02key=SECRET\x02host=h/a/../../x", '".."'),
        ("oss://demo/a\nb", "control characters"),
        ("oss://demo/" + "x" * 1024, "1,023 bytes"),
        ("oss://demo/?host=" + "x" * 9000, "limit"),
    ],
)
def test_a_bad_url_is_refused_without_its_keys(url, words):
    with pytest.raises(InputError) as refusal:
        parse_oss_url(url)
    assert words in str(refusal.value)
    assert "SECRET" not in str(refusal.value)


@given(st.lists(st.sampled_from([*"/.?&=a\x01\x02 ", "..", "host=", "b", ":role/"]), max_size=14).map("".join))
def test_a_url_stays_in_its_bucket_or_is_refused(rest):
    try:
        url = parse_oss_url("oss://b" + rest)
    except InputError:
        return
    assert f"{local_path('oss://b' + rest, SETTINGS)}/".startswith(f"/buckets/{url.bucket}/")


@pytest.mark.parametrize(
    ("url", "target"),
    [
        ("oss://demo/a", "/buckets/demo/a"),
        ("file:///x/a%20b.py", "/x/a b.py"),
        ("file:/x/a.py", "/x/a.py"),
        ("file://localhost/x/a.py", "/x/a.py"),
        ("odps://Shop/resources/job.tar.gz", "/warehouse/shop/.resources/job.tar.gz"),
        ("shop/resources/job.tar.gz", "/warehouse/shop/.resources/job.tar.gz"),
        ("odps://shop/volumes/v/p", "/warehouse/shop/.volumes/v/p"),
        ("s3://demo/a", "s3://demo/a"),
    ],
)
def test_where_a_url_leads(url, target):
    assert locate(url, SETTINGS) == Location(target)


def test_a_local_file_wins_over_a_resource_of_the_same_spelling(site, monkeypatch):
    path = site.write("shop/resources/main.py", "")
    monkeypatch.chdir(site.root)
    assert local_path("shop/resources/main.py", SETTINGS) == str(path)


def test_a_host_chooses_a_server_only_through_settings():
    mapped = SETTINGS._replace(oss_hosts={HOST: "http://127.0.0.1:9000"})
    assert locate(f"oss://demo.{HOST}/a", SETTINGS) == Location("/buckets/demo/a")
    assert locate("oss://demo.other.example/a", mapped, HOST) == Location("/buckets/demo/a")
    assert locate(f"oss://demo.{HOST}/a", mapped) == Location("s3://demo/a", "http://127.0.0.1:9000")
    assert locate("oss://demo/a", mapped, HOST) == Location("s3://demo/a", "http://127.0.0.1:9000")


def test_a_table_and_an_unknown_scheme_are_refused():
    with pytest.raises(InputError, match="pairun table"):
        open_files("odps://shop/tables/clicks", SETTINGS)
    with pytest.raises(InputError, match='did you mean "oss://"'):
        open_files("osss://demo/a", SETTINGS)


def test_a_password_or_signature_is_not_displayed():
    assert display("https://me:SECRET@example.test/job.zip?Signature=SECRET") == "https://example.test/job.zip"
