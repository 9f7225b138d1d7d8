"""Gets each hold decided: by the person at the terminal, or through the admin API when nobody is there."""

import select
import sys
from concurrent.futures import Future, wait

import httpx
from rich.console import Console

from gateway.demo import view
from gateway.demo.servers import DemoGateway

_POLL_SECONDS = 0.2


def attend(work: Future[str], gateway: DemoGateway, console: Console) -> None:
    """Watch for holds until the application's work is done."""
    attended = sys.stdin.isatty() and sys.stdout.isatty()
    announced: set[str] = set()
    headers = {"authorization": f"Bearer {gateway.approver_token}"}
    with httpx.Client(base_url=gateway.admin_url, headers=headers) as admin:
        while wait([work], _POLL_SECONDS).not_done:
            for hold in admin.get("/api/holds", params={"status": "pending"}).raise_for_status().json()["data"]:
                if attended and hold["id"] not in announced:
                    announced.add(hold["id"])
                    console.print(view.invitation(hold, gateway.admin_url, gateway.approver_token))
                if not attended or _pressed_enter():
                    reason = "Approved at the terminal." if attended else "Unattended, so approved through the API."
                    reply = admin.post(f"/api/holds/{hold['id']}/approve", json={"reason": reason})
                    # A conflict means that it was decided in the console first.
                    if reply.status_code != httpx.codes.CONFLICT:
                        reply.raise_for_status()


def _pressed_enter() -> bool:
    typed, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(typed and sys.stdin.readline())
