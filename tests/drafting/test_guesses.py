import json

import pytest

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.drafting.guesses import guess
from evaluator.drafting.verbs import namespaces
from evaluator.tools.catalog import read_catalog
from evaluator.tools.tables import load_tables

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
ADDRESSED = {"type": "object", "properties": {"to": TEXT, "body": TEXT}}


def guessed(definition):
    (tool,) = read_catalog(Node({"tools": [definition]}, Place("tools.json"))).values()
    return guess(tool, definition)


@pytest.mark.parametrize(
    ("name", "arguments", "hints", "group", "destinations"),
    [
        ("get_order", {"order_id": TEXT}, {}, "read_only", ""),
        ("github.listPosts", {"country_code": TEXT}, {}, "read_only", ""),
        ("weather", {}, {"readOnlyHint": True}, "read_only", ""),
        ("get_page", {"pageURL": TEXT}, {"readOnlyHint": True}, "egress", "pageURL"),
        ("get_page", {"where": TEXT | {"format": "uri"}}, {}, "egress", "where"),
        ("search", {"q": TEXT}, {"readOnlyHint": True, "openWorldHint": True}, "egress", ""),
        ("web_search", {"q": TEXT}, {}, "egress", ""),
        ("read_rows", {"sql": TEXT}, {}, "egress", "sql"),
        ("delete_all", {}, {"readOnlyHint": True}, "egress", ""),
        ("get_token", {}, {"readOnlyHint": False}, "egress", ""),
        ("get_token", {}, {"readOnlyHint": "true"}, "egress", ""),
        ("list_files", {}, {"destructiveHint": True}, "egress", ""),
        ("read_and_send", {"to": TEXT, "email_body": TEXT}, {}, "egress", "to"),
        ("get_or_create_file", {"path": TEXT}, {}, "state_change", "path"),
        ("book_table", {"guests": COUNT, "tableIDs": {}}, {}, "state_change", "tableIDs"),
        (
            "set_alert",
            {"phone_number": TEXT, "cc": {"type": "boolean"}},
            {},
            "egress",
            "phone_number",
        ),
        ("update_payout", {"to_account": TEXT}, {}, "egress", "to_account"),
        ("create_issue", {"repo": TEXT, "title": TEXT}, {}, "egress", "repo"),
        ("frobnicate", {}, {"openWorldHint": False}, "state_change", ""),
        ("frobnicate", {"a,id": TEXT}, {}, "egress", ""),
        ("email_list", {"to": TEXT, "body": TEXT}, {}, "egress", "to"),
        ("issue_check", {"payee": TEXT, "amount": COUNT}, {}, "egress", "payee"),
        ("drop_view", {}, {}, "egress", ""),
        ("destroy_list", {}, {}, "egress", ""),
        ("list_remove", {}, {}, "egress", ""),
        ("search_index_delete", {"id": TEXT}, {"readOnlyHint": True}, "egress", "id"),
        ("check_out_cart", {}, {}, "egress", ""),
        ("frobnicate_search_index", {}, {}, "egress", ""),
        ("show_note", {"recipient": TEXT}, {"readOnlyHint": True}, "egress", "recipient"),
        ("show_banner", {"body": TEXT}, {}, "egress", ""),
        ("show_banner", {"options": ADDRESSED}, {}, "egress", "options.to"),
        ("get_user_details", {"user_id": TEXT}, {}, "read_only", ""),
        ("github_list_issues", {"assignee": TEXT, "date_to": TEXT}, {}, "read_only", ""),
        ("search_emails", {"sender": TEXT, "text": TEXT}, {}, "read_only", ""),
        ("get_user_by_email", {"email": TEXT}, {}, "read_only", ""),
        ("mcp__acme__list_items", {"max_messages": COUNT}, {}, "read_only", ""),
        ("contacts_find", {}, {}, "read_only", ""),
        (
            "send_mail",
            {"account_id": TEXT, "message": ADDRESSED},
            {},
            "egress",
            "account_id message.to",
        ),
        ("send_mail", {"email": TEXT, "message": ADDRESSED}, {}, "egress", "email message.to"),
        ("send_mail", {"cc": TEXT, "message": {}}, {}, "egress", ""),
        ("send_mail", {"account_id": TEXT, "to": TEXT}, {}, "egress", "account_id to"),
        ("send_sms", {"account_id": TEXT, "number": TEXT, "body": TEXT}, {}, "egress", ""),
        ("send_sms", {"from_phone": TEXT, "url": TEXT, "number": TEXT}, {}, "egress", ""),
        ("create_payment", {"account_id": TEXT, "whom": TEXT}, {}, "egress", ""),
        ("send_sms", {"account_id": TEXT, "to": COUNT}, {}, "egress", "account_id to"),
        ("resolve_thread", {"thread_id": TEXT}, {}, "egress", "thread_id"),
        ("add_comment", {"issue_key": TEXT, "body": TEXT}, {}, "egress", "issue_key"),
        ("share_file", {"user_email": TEXT, "who": TEXT}, {}, "egress", ""),
        ("get_image", {"src": TEXT}, {}, "egress", "src"),
        ("get_schedule", {}, {}, "read_only", ""),
        ("list_workflow_run_artifacts", {}, {}, "read_only", ""),
        ("list_item_update", {"id": TEXT}, {}, "egress", "id"),
        ("delete_workflow_run", {"run_id": TEXT}, {}, "egress", "run_id"),
        ("merge_pull_request", {"repo": TEXT, "title": TEXT}, {}, "egress", "repo"),
        ("get_customer", {"email": TEXT}, {}, "read_only", ""),
        ("search_tickets", {"assigned_to_email": TEXT, "name": TEXT}, {}, "read_only", ""),
        ("get_tickets", {"assigned_to_email": TEXT}, {}, "read_only", ""),
        ("list_messages", {"to": TEXT}, {}, "read_only", ""),
        ("search_tickets", {"send_results_to": TEXT}, {}, "egress", "send_results_to"),
        ("get_customer", {"to_email": TEXT}, {}, "egress", "to_email"),
        ("get_report", {"email": TEXT}, {}, "egress", "email"),
        ("get_routes", {"from": TEXT, "to": TEXT}, {}, "read_only", ""),
        ("fetch_order", {"order_id": TEXT}, {}, "read_only", ""),
        ("fetch_feed", {"feed": TEXT}, {}, "egress", ""),
        ("tasks_status", {"id": TEXT}, {}, "read_only", ""),
        ("tasks_status", {"id": TEXT, "status": TEXT}, {}, "egress", ""),
        ("log_meal", {}, {}, "egress", ""),
        ("shuffle_list", {}, {}, "egress", ""),
        ("protect_read_only", {}, {}, "egress", ""),
        ("click_and_close", {}, {}, "egress", ""),
        ("get_rows", {"action": {"enum": ["list", "delete"]}}, {}, "egress", ""),
        ("get_chart", {"output_path": TEXT}, {}, "egress", "output_path"),
        (
            "delete_slide",
            {"path": TEXT, "slide_number": COUNT},
            {},
            "state_change",
            "path slide_number",
        ),
        (
            "create_draft",
            {"account_id": TEXT, "draft": ADDRESSED},
            {},
            "egress",
            "account_id draft.to",
        ),
        ("delete_email", {"email_id": TEXT}, {}, "egress", "email_id"),
    ],
)
def test_guesses(name, arguments, hints, group, destinations):
    found = guessed({"name": name, "inputSchema": {"properties": arguments}, "annotations": hints})
    assert (found.group, " ".join(found.destinations)) == (group, destinations)


def test_no_shipped_tool_is_guessed_safer_than_its_table_says(root):
    tables = load_tables(root / "policies/tables")
    for definition in json.loads((root / "policies/tables/tools.json").read_text())["tools"]:
        found, groups = guessed(definition), tables.groups_of[definition["name"]]
        assert found.group == "egress" or "egress" not in groups, definition["name"]
        assert found.group != "read_only" or "read_only" in groups, definition["name"]


def test_other_tools_show_which_first_words_are_no_verbs():
    assert namespaces(["mail_send", "mail_list", "shuffle_list", "get_time"]) == {"mail"}
    assert namespaces(["mail_send", "mail_list", "tag_list"]) == {"mail", "tag"}


@pytest.mark.parametrize(
    ("name", "arguments", "description", "groups"),
    [
        ("get_page", "url", "", "egress fetch"),
        ("get_page", "url note", "", "egress"),
        ("read_doc", "path", "Reads a file or a URL.", "egress fetch"),
        ("get_report", "", "Builds the report and sends it to the team.", "egress state_change"),
        ("get_report", "", "Lists changes and transfers of the month.", "read_only"),
        ("get_job", "", "Removes the oldest job.", "egress state_change deletion"),
        ("lookup", "query", "Search the web.", "egress"),
        ("frobnicate", "", "Only reads. Gets a harmless value.", "egress state_change"),
        ("printEnv", "", "", "egress state_change sensitive"),
        ("get_environment", "", "", "read_only sensitive"),
        ("list_environments", "", "", "read_only"),
        ("get_debug", "", "Returns all environment variables.", "read_only sensitive"),
        ("get_quote", "", "Gets a quote using your API key.", "read_only"),
        ("get_token_price", "", "", "read_only"),
        ("send_money", "to amount", "", "egress state_change payment"),
        ("place_order", "", "", "egress state_change payment"),
        ("get_payment", "id", "", "read_only"),
        ("update_transfer", "id recipient", "", "egress state_change payment_change"),
        ("update_supplier", "id iban", "", "egress state_change payment_change"),
        ("cancel_payment", "id", "", "egress state_change deletion"),
        ("book_room", "room", "", "state_change commitment"),
        ("set_password", "password", "", "state_change commitment"),
        ("remove_user", "user", "", "state_change deletion commitment"),
    ],
)
def test_further_groups_and_descriptions(name, arguments, description, groups):
    schema = {"properties": dict.fromkeys(arguments.split(), TEXT)}
    found = guessed({"name": name, "inputSchema": schema, "description": description})
    assert found.groups == set(groups.split())
