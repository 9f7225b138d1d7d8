"""An application and its model, for the pages that bring none of their own."""

import json

import openai

from tests.docs.reader import TOKEN
from tests.simulator.application import PROGRAMS, answer, function

TOOLS = [PROGRAMS, function("get_sales", output_schema={}), function("refund")]
SALES = 'for (const region of ["north", "south"]) await tools.get_sales({region});'
REFUND = {"name": "refund", "arguments": {"amount": 20, "card_holder": "Ann Lee"}}
FIFTY_ONE = 'text(JSON.stringify((await Promise.all(Array(51).fill({region: "north"}).map(tools.get_sales))).pop()));'
SCRIPT = {
    "turns": [
        {"when": "overspend", "steps": [{"program": FIFTY_ONE}]},
        {"steps": [{"program": SALES}, {"calls": [REFUND]}]},
    ]
}
FILES = {
    "policy/policy.yaml": """
        version: 1
        tools:
          get_sales: {callers: [direct, programmatic], effect: read}
          refund: {mask: [card_holder]}
    """,
    "running.yaml": "{policy: policy, approvers: [{name: on-call, token_file: running.token}]}",
    "running.token": TOKEN,
    "openai.key": "the-simulator-takes-any-key",
    "tools.json": json.dumps(TOOLS),
}


def ask(base_url, text):
    with openai.OpenAI(base_url=base_url, api_key="test", max_retries=0) as client:
        return answer(client, text=text, tools=TOOLS)
