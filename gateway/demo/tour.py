"""Plays the scenes, one after another."""

from concurrent.futures import Executor, ThreadPoolExecutor

import openai
from rich.console import Console

from gateway.demo import POLICY, approver, record, view
from gateway.demo.application import Assistant
from gateway.demo.scenes import SCENES, Scene
from gateway.demo.servers import DemoGateway, running
from gateway.simulator import Script


def play(script: Script, console: Console, command: str) -> None:
    """`command` is how the user starts `ptc-gateway`."""
    console.print(view.opening((POLICY / "policy.yaml").read_text(encoding="utf-8")))
    # In this order, an interrupt ends the gateway first, which frees an application that is waiting on a hold.
    with ThreadPoolExecutor(1) as background, running(script) as gateway:
        for number, scene in enumerate(SCENES, 1):
            console.print(view.question(number, scene))
            _play_scene(scene, gateway, background, console)
    console.print(view.closing())
    for advice, commands in view.next_steps(command):
        console.print(advice)
        console.print(commands, soft_wrap=True)  # A line that was broken could not be pasted.


def _play_scene(scene: Scene, gateway: DemoGateway, background: Executor, console: Console) -> None:
    request_ids: list[str] = []
    hooks = {"response": [lambda reply: request_ids.append(reply.headers["x-ptc-gateway-request-id"])]}
    http = openai.DefaultHttpxClient(event_hooks=hooks)
    with openai.OpenAI(base_url=gateway.base_url, api_key="demo", max_retries=0, http_client=http) as client:
        assistant = Assistant(client)
        work = background.submit(assistant.ask, scene.question)
        approver.attend(work, gateway, console)
        try:
            ending = view.answer(work.result())
        except openai.PermissionDeniedError as error:
            ending = view.refusal(error)
    events = record.events_of(gateway.audit_file, request_ids)
    console.print(view.outcome(scene, events, assistant.calls_run, ending))
