import pytest

from pairun.base.secrets import is_secret_name, mask_arguments, mask_params, mask_text, secret_values
from pairun.language.formatting import format_command
from pairun.language.statements import Pai

SECRET_NAMES = """password db_passwd DB_PWD oss_sk ak accessKeyId access_id AccessKeySecret api-key HF_TOKEN authToken
    odps.access.key client_secret oss_key credentials wandb_key openai_key"""
OTHER_NAMES = "task mask max_tokens pad_token tokenizer token_size sort_key key author num_pass password_file passes"


def test_names_that_say_so():
    assert [name for name in SECRET_NAMES.split() if not is_secret_name(name)] == []
    assert [name for name in OTHER_NAMES.split() if is_secret_name(name)] == []


def test_argument_lists():
    words = ["--lr=1", "--password=open sesame", "--token", "-hunter22", "x", "--auth", "--epochs", "3"]
    assert mask_arguments(words) == ["--lr=1", "--password=***", "--token", "***", "x", "--auth", "--epochs", "3"]
    assert {"open sesame", "-hunter22"} <= set(secret_values(words))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("--a=1 --password=hunter22 --b=2", "--a=1 --password=*** --b=2"),
        ("--secret 'hunter22 x' --token=\"hunter22\" -b", "--secret '***' --token=\"***\" -b"),
        ("'--password=hunter22' --b", "'--password=*** --b"),
        ('--conf={"apiKey": "hunter22", "a": 1}', '--conf={"apiKey": "***", "a": 1}'),
        ("https://h/x?a=1&access_token=hunter22&b=2", "https://h/x?a=1&access_token=***"),
        ("mysql://me:p@hunter22/x@db/x", "mysql://me:***@db/x"),
        ("--h='Authorization: Bearer hunter22' -b", "--h='Authorization: Bearer *** -b"),
        ("--acme_key=Zhunter22-9f3A --user_key=user_id2", "--acme_key=*** --user_key=user_id2"),
        ("mysql://me:hunter22@db/x", "mysql://me:***@db/x"),
        ("oss://b\x01id=LTAI\x02key=hunter22\x02host=h/x", "oss://b\x01id=***\x02key=***\x02host=h/x"),
        (r"--d=oss://b\x01id=LTAI\x02key=hunter22\x02host=h/x", r"--d=oss://b\x01id=***\x02key=***\x02host=h/x"),
    ],
)
def test_secrets_inside_a_value(text, shown):
    assert mask_params({"x": text}) == {"x": shown}
    assert "hunter22" not in mask_text(f"got {text.split()}", secret_values([text]))


def test_task_output_is_masked_without_being_garbled():
    secrets = secret_values(["--token=abcd", "--password=abcdefgh", "--pwd=1", "--auth=true"])
    assert mask_text("abcdefgh abcd --pwd=1 step 1 true", secrets) == "*** *** *** step 1 true"
    url = "oss://b\x01id=LTAI\x02key=a/b+c\x02host=h/x"
    assert mask_text(f"{url} {url!r}", []).count("=***") == 4


def test_a_shown_command():
    pai = Pai("tensorflow", "p", {"script": "a.py", "accessKey": "k", "userDefinedParameters": "--token 'a b' -n 1"})
    assert format_command(pai).splitlines() == [
        "pai -name tensorflow -project p",
        "    -Dscript='a.py'",
        "    -DaccessKey='***'",
        """    -DuserDefinedParameters="--token '***' -n 1";""",
    ]
