"""The sidecar and the fleet: copied, rendered by kustomize, validated, and started from what was rendered."""

import json
import shutil
import sys
from itertools import cycle

import httpx
import kubernetes_validate
import openai
import pytest
from pydantic import ByteSize, TypeAdapter
from ruamel.yaml import YAML

from gateway.settings import Settings
from tests.deploy import sales
from tests.deploy.containers import ENTRYPOINT, run
from tests.support import needs, postgres
from tests.support.applications import Python
from tests.support.gateway import eventually

REAL_KEY, CLIENT_KEY, SECRET = "the-real-key", "the-client-s-key", "the secret of every pod"
TO_CLOSE = 10  # Seconds, as in docs/reference/operations.md.
APPLICATION_GRACE = 40
PROCESS_BYTES = OWN_REGO_BYTES = 150 * 10**6
SERVICE_LINKS = {
    "PTC_GATEWAY_PORT": "tcp://127.0.0.1:80",
    "PTC_GATEWAY_SERVICE_HOST": "127.0.0.1",
    "PTC_GATEWAY_ADMIN_PORT": "tcp://127.0.0.1:80",
    "PTC_GATEWAY_ADMIN_SERVICE_PORT": "80",
}
OWN_RULE = """package rules.call

deny contains {"code": "NOT_SOUTH", "message": "The south is closed."} if input.call.arguments.region == "south"
"""


def deployment(name, containers, labels=None, **pod):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def with_env(*env):
    return [{"name": "web", "image": "web"} | ({"env": list(env)} if env else {}), {"name": "other", "image": "other"}]


OWN = {"name": "OWN", "value": "kept"}
DEPLOYMENTS = [
    deployment("bare", with_env(), initContainers=[{"name": "migrate", "image": "web"}]),
    deployment("literal", with_env({"name": "OPENAI_API_KEY", "value": REAL_KEY}, OWN)),
    deployment(
        "referring",
        with_env(
            {"name": "OPENAI_API_KEY", "valueFrom": {"configMapKeyRef": {"name": "own", "key": "key"}}},
            {"name": "OPENAI_BASE_URL", "valueFrom": {"configMapKeyRef": {"name": "own", "key": "url"}}},
        ),
    ),
    deployment("cache", with_env(), labels={"ptc-gateway": "skip"}),
]


class Rendered:
    """A user's kustomization, with one folder of deploy/ copied into it."""

    def __init__(self, folder, name):
        self.copy = shutil.copytree(needs.ROOT / "deploy" / name, folder / "ptc-gateway")
        (folder / "own.yaml").write_text("\n---\n".join(map(json.dumps, DEPLOYMENTS)))
        own = {"resources": ["own.yaml"], "components": ["ptc-gateway"]}
        own = own if name == "sidecar" else {"resources": ["ptc-gateway"]}
        (folder / "kustomization.yaml").write_text(json.dumps({"namespace": "shop", **own}))
        self.render()
        self.pod = self.pod_of("literal" if name == "sidecar" else "ptc-gateway")
        self.gateway = self.pod["initContainers" if name == "sidecar" else "containers"][0]
        self.settings = Settings.model_validate(YAML(typ="safe").load(self.copy / "gateway.yaml"))

    def render(self):
        objects = YAML(typ="safe").load_all(run(needs.program("kustomize"), "build", self.copy.parent))
        self.objects = {(one["kind"], one["metadata"]["name"]): one for one in objects}

    def pod_of(self, name):
        return self.objects["Deployment", name]["spec"]["template"]["spec"]

    def start(self, engine, host, secrets, upstream):
        gateway, volumes = engine.container(host, ["database"]), {one["name"]: one for one in self.pod["volumes"]}
        for mount in self.gateway["volumeMounts"]:
            assert "subPath" not in mount
            match volumes[mount["name"]]:
                case {"configMap": {"name": name}}:
                    gateway.project(mount["mountPath"], self.objects["ConfigMap", name]["data"])
                case {"secret": {"secretName": name}}:
                    gateway.project(mount["mountPath"], secrets[name])
                case {"emptyDir": _}:
                    gateway.mount_empty(mount["mountPath"])
        gateway.env = (SERVICE_LINKS if self.pod.get("enableServiceLinks", True) else {}) | env(self.gateway, secrets)
        gateway.workdir = self.gateway.get("workingDir", gateway.workdir)
        return gateway.start(ENTRYPOINT + self.gateway["args"], upstream)

    def passes(self, gateway, probe):
        return gateway.answers(**self.gateway[probe]["httpGet"])

    def wait_for_probes(self, gateway):
        gateway.wait_until(lambda: self.passes(gateway, "startupProbe"))
        assert self.passes(gateway, "readinessProbe")
        assert self.passes(gateway, "livenessProbe")


def env(container, secrets):
    found = {}
    for variable in container["env"]:
        if "value" in variable:
            found[variable["name"]] = variable["value"]
            continue
        source = variable["valueFrom"]["secretKeyRef"]
        if source["key"] in secrets[source["name"]] or not source.get("optional"):
            found[variable["name"]] = secrets[source["name"]][source["key"]]
    return found


def two_secrets(engine=None):
    """With an engine, they also name a new database."""
    own = {"openai-api-key": REAL_KEY, "secret": SECRET}
    if engine:
        url = httpx.URL(postgres.shared().database())
        engine.ports["database"][5432] = url.port
        own["database-url"] = str(url.copy_with(host="database", port=5432))
    return {"ptc-gateway": own, "ptc-gateway-client": {"key": CLIENT_KEY}}


def round_robin(gateways, port):
    urls = cycle(f"http://127.0.0.1:{gateway.port(port)}/v1" for gateway in gateways)

    class RoundRobin(Python):
        def respond(self, request):
            self.options["base_url"] = next(urls)
            return super().respond(request)

    return sales.ask(next(urls), CLIENT_KEY, RoundRobin)


def keys_seen_by(simulator):
    return {record.headers["authorization"].removeprefix("Bearer ") for record in simulator.requests}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    return Rendered(tmp_path_factory.mktemp("sidecar"), "sidecar")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Rendered(tmp_path_factory.mktemp("fleet"), "fleet")


@pytest.fixture(params=["sidecar", "fleet"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_every_object_is_valid(either, version):
    for one in either.objects.values():
        assert kubernetes_validate.validate(one, version, strict=True) == version


def test_the_gateway_meets_the_restricted_pod_security_standard(either):
    context = either.gateway["securityContext"]
    assert context["runAsNonRoot"] and context["readOnlyRootFilesystem"] and not context["allowPrivilegeEscalation"]
    assert (context["capabilities"], context["seccompProfile"]) == ({"drop": ["ALL"]}, {"type": "RuntimeDefault"})


def test_the_image_is_the_one_that_the_kustomization_names(either):
    [image] = YAML(typ="safe").load(either.copy / "kustomization.yaml")["images"]
    assert either.gateway["image"] == f"{image['newName']}:{image['newTag']}"


def test_the_memory_limit_covers_the_process_its_buffers_and_own_rego(either):
    limit = TypeAdapter(ByteSize).validate_python(either.gateway["resources"]["limits"]["memory"] + "B")
    assert PROCESS_BYTES + either.settings.max_buffered_bytes + OWN_REGO_BYTES <= limit


def test_the_kubelet_can_reach_the_probes(either):
    ports = {either.gateway[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "readiness", "liveness")}
    assert ports == {either.settings.admin_listen.port}
    assert not either.settings.admin_listen.is_loopback


def test_the_grace_period_fits_the_drain(either, sidecar):
    first = APPLICATION_GRACE if either is sidecar else 0
    drain = either.settings.drain_delay + either.settings.drain_timeout + TO_CLOSE
    assert first + drain <= either.pod["terminationGracePeriodSeconds"]


@pytest.mark.parametrize("name", ["bare", "literal", "referring"])
def test_only_the_sidecar_has_the_real_key(sidecar, name):
    pod = sidecar.pod_of(name)
    (web, other), gateway = pod["containers"], pod["initContainers"][0]
    assert (gateway["name"], gateway["restartPolicy"]) == ("ptc-gateway", "Always")
    assert sidecar.settings.listen.is_loopback
    assert other == with_env()[1]
    assert web | {"env": []} == with_env()[0] | {"env": []}
    assert web["env"] == [
        {"name": "OPENAI_BASE_URL", "value": f"http://{sidecar.settings.listen}/v1"},
        {"name": "OPENAI_API_KEY", "valueFrom": {"secretKeyRef": {"name": "ptc-gateway-client", "key": "key"}}},
        *[OWN] * (name == "literal"),
    ]


def test_a_deployment_can_be_left_out(sidecar):
    assert sidecar.objects["Deployment", "cache"]["spec"] == DEPLOYMENTS[-1]["spec"]


def test_a_sidecar_governs_its_application_and_follows_its_mounts(engine, simulator, tmp_path):
    simulator.play({"program": sales.PROGRAM})
    sidecar, secrets = Rendered(tmp_path, "sidecar"), two_secrets()
    gateway = sidecar.start(engine, "pod", secrets, simulator.url)
    sidecar.wait_for_probes(gateway)
    given = env(sidecar.pod["containers"][0], secrets)
    url, key = gateway.local(given["OPENAI_BASE_URL"]), given["OPENAI_API_KEY"]
    assert sales.ask(url, key) == sales.ANSWER
    assert keys_seen_by(simulator) == {REAL_KEY}
    with pytest.raises(openai.AuthenticationError):
        sales.ask(url, "another-key")

    (sidecar.copy / "policy/south.rego").write_text(OWN_RULE)
    listing = sidecar.copy / "kustomization.yaml"
    listing.write_text(listing.read_text().replace("[policy/policy.yaml]", "[policy/policy.yaml, policy/south.rego]"))
    sidecar.render()
    assert sidecar.pod_of("literal") == sidecar.pod, "a new policy must not replace the pod"
    gateway.project("/etc/ptc-gateway/policy", sidecar.objects["ConfigMap", "ptc-gateway-policy"]["data"])
    gateway.project("/etc/ptc-gateway/secrets", {"openai-api-key": "the-next-key"})
    gateway.wait_until(lambda: len(gateway.events("policy.loaded")) == 2)
    assert sales.ask(url, key) == [*sales.ANSWER[:2], "NOT_SOUTH"]
    eventually(lambda: sales.ask(url, key) and "the-next-key" in keys_seen_by(simulator))

    gateway.process.terminate()
    assert gateway.process.wait(60) == 0
    assert [event["verdict"] for event in gateway.events("call.decided")][:3] == ["allow", "deny", "allow"]
    assert gateway.written_on_the_read_only_root() == []
    run(sys.executable, "-m", "gateway", "audit", "verify", gateway.stdout, env={"PTC_GATEWAY_SECRET": SECRET})


def test_sidecars_share_a_database_once_their_secret_names_one(engine, simulator, sidecar):
    simulator.play({"program": sales.PROGRAM})
    secrets = two_secrets(engine)
    gateways = [sidecar.start(engine, pod, secrets, simulator.url) for pod in ("one", "other")]
    for gateway in gateways:
        sidecar.wait_for_probes(gateway)
    assert round_robin(gateways, sidecar.settings.listen.port) == sales.ANSWER
    assert not list(engine.folder.rglob("*.db"))


def test_the_fleet_s_objects_find_its_pods(fleet):
    labels = fleet.objects["Deployment", "ptc-gateway"]["spec"]["template"]["metadata"]["labels"]
    ports = {port["name"]: port["containerPort"] for port in fleet.gateway["ports"]}
    for name, address in {
        "ptc-gateway": fleet.settings.listen,
        "ptc-gateway-admin": fleet.settings.admin_listen,
    }.items():
        service = fleet.objects["Service", name]["spec"]
        assert service["selector"] == labels
        assert [ports[port["targetPort"]] for port in service["ports"]] == [address.port]
        assert not address.is_loopback
    network = fleet.objects["NetworkPolicy", "ptc-gateway"]["spec"]
    assert [port["port"] for rule in network["ingress"] for port in rule["ports"]] == list(ports.values())
    assert network["podSelector"] == {"matchLabels": labels}
    assert fleet.objects["PodDisruptionBudget", "ptc-gateway"]["spec"]["selector"] == {"matchLabels": labels}
    target = fleet.objects["HorizontalPodAutoscaler", "ptc-gateway"]["spec"]["scaleTargetRef"]
    assert "replicas" not in fleet.objects[target["kind"], target["name"]]["spec"]


def test_the_fleet_serves_one_conversation_from_any_replica_and_while_one_leaves(engine, simulator, fleet):
    simulator.play({"program": sales.PROGRAM})
    secrets = two_secrets(engine)
    gateways = [fleet.start(engine, pod, secrets, simulator.url) for pod in ("one", "other")]
    for gateway in gateways:
        fleet.wait_for_probes(gateway)
    assert round_robin(gateways, fleet.settings.listen.port) == sales.ANSWER
    assert keys_seen_by(simulator) == {REAL_KEY}

    leaving = gateways[0]
    leaving.process.terminate()
    leaving.wait_until(lambda: not fleet.passes(leaving, "readinessProbe"))
    assert sales.ask(f"http://127.0.0.1:{leaving.port(fleet.settings.listen.port)}/v1", CLIENT_KEY) == sales.ANSWER
    assert [gateway.written_on_the_read_only_root() for gateway in gateways] == [[], []]
