"""Tiers and blocks in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.admin.browser import launched
from tests.support.staff import AdminClient, meanwhile, token


@pytest.fixture(scope="module")
def page(gateway):
    with launched() as browser:
        page = browser.new_page()
        page.goto(gateway.admin)
        page.get_by_label("Approver token").fill(token("ada"))
        page.get_by_role("button", name="Sign in").click()
        yield page


def test_a_card_says_who_has_approved_and_what_it_still_needs(page, dialogue, admin):
    page.goto(admin.gateway.admin)
    asking = meanwhile(dialogue.calls, "refund", amount=5000)
    expect(page.locator(".card")).to_contain_text("It needs 2 approvals from group:finance.")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#notice")).to_have_text("Approved 1 call. 1 still needs someone else's approval.")
    expect(page.locator(".card")).to_contain_text("It still needs 1 approval from group:finance.")
    expect(page.locator(".card").get_by_role("button")).to_have_text(["Reject"])
    AdminClient(admin.gateway, "bo").decide(admin.hold_of(dialogue))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert asking.result().code == "allow"


def test_a_block_is_added_and_lifted(page, dialogue, admin):
    page.get_by_role("link", name="Blocks").click()
    page.get_by_label("Tool").fill("mail")
    page.get_by_label("Lasts").select_option("1 hour")
    page.get_by_label("Reason").fill("<b>Spam</b>")
    page.get_by_role("button", name="Block").click()
    expect(page.locator("#blocks")).to_contain_text("<b>Spam</b>")
    expect(page.get_by_label("Tool")).to_have_value("")
    assert dialogue.would_call("mail").code == "BLOCKED"
    page.get_by_role("button", name="Lift").click()
    expect(page.get_by_text("Nothing is blocked")).to_be_visible()
    assert dialogue.would_call("mail").code == "allow"
    admin.block(user="eve")
    expect(page.locator("#blocks")).to_contain_text("user eve")
