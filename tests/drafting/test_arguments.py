import pytest

from evaluator.drafting.arguments import arguments_of

TEXT = {"type": "string"}


def _roles(schema):
    return {argument.name: argument.role for argument in arguments_of(schema)}


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("address", "to cc user_email phoneNumber to_account recipient_id iban"),
        ("url", "url pageURLs webhook host"),
        ("program", "command sql"),
        ("name", "order_id email_id file_path repo hotel_name key"),
        ("text", "body email_subject query"),
        ("secret", "new_password apiKey token access_token verification_code"),
        ("amount", "amount unit_price"),
        ("setting", "start_date created_at"),
        ("other", "city page_token country_code"),
    ],
)
def test_roles_by_name(role, names):
    assert _roles({"properties": dict.fromkeys(names.split(), TEXT)}) == dict.fromkeys(
        names.split(), role
    )


def test_roles_by_schema_at_any_depth():
    person = {"properties": {"at": TEXT | {"format": "email"}, "boss": {"$ref": "#/$defs/p"}}}
    properties = {
        "guests": {"type": "integer"},
        "phone": {"type": "integer"},
        "channel": {"enum": ["a", "b"]},
        "staff": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/p"}}, {"type": "null"}]},
    }
    assert _roles({"properties": properties, "$defs": {"p": person}}) == {
        "guests": "setting",
        "phone": "address",
        "channel": "setting",
        "staff": "other",
        "staff.at": "address",
        "staff.boss": "other",
    }
