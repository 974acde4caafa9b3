"""A bridge, and a network namespace for each node, with links that can be cut one way at a time.

It is built inside namespaces that launch.py has unshared. Nothing of it shows outside, no packet
can leave it, and the kernel takes it down when its last process ends."""

import json
import subprocess

CLIENTS = 0  # The host that has the bridge, where the driver and the clients run.
NOBODY = "02:00:00:00:ff:ff"


def ip(*words: object) -> bytes:
    return subprocess.run(["ip", *map(str, words)], check=True, stdout=subprocess.PIPE).stdout


def address_of(host: int) -> str:
    return f"10.77.0.{host + 100}"


def hardware_address_of(host: int) -> str:
    return f"02:00:00:00:00:{host + 1:02x}"


def namespace_of(node: int) -> str:
    return f"leat-{node}"


def ip_on(host: int, *words: object) -> None:
    ip(*(() if host == CLIENTS else ("-n", namespace_of(host))), *words)


class Network:
    def __init__(self, node_count: int) -> None:
        if any("UP" in link["flags"] for link in json.loads(ip("-json", "link"))):
            raise RuntimeError("this is not a fresh network namespace: start with launch.py")
        self.hosts = range(node_count + 1)
        self._cuts: set[tuple[int, int]] = set()
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)  # For `ip netns`.
        ip("link", "add", "name", "eth0", "type", "bridge")
        for node in self.hosts[1:]:
            ip("netns", "add", namespace_of(node))
            far_end = ("peer", "name", "eth0", "netns", namespace_of(node))
            ip("link", "add", "name", f"to-{node}", "type", "veth", *far_end)
            ip("link", "set", f"to-{node}", "master", "eth0", "up")
        for host in self.hosts:
            ip_on(host, "link", "set", "lo", "up")
            ip_on(host, "link", "set", "eth0", "address", hardware_address_of(host), "up")
            ip_on(host, "address", "add", f"{address_of(host)}/24", "dev", "eth0")
            for other in set(self.hosts) - {host}:
                self._point(host, other, hardware_address_of(other))

    def _point(self, source: int, target: int, hardware_address: str) -> None:
        entry = (address_of(target), "lladdr", hardware_address, "nud", "permanent")
        ip_on(source, "neighbour", "replace", *entry, "dev", "eth0")

    def cut(self, source: int, target: int) -> None:
        """Packets this way vanish, and neither end is told."""
        self._point(source, target, NOBODY)
        self._cuts.add((source, target))

    def heal(self) -> None:
        while self._cuts:
            source, target = self._cuts.pop()
            self._point(source, target, hardware_address_of(target))
