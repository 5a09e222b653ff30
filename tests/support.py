"""Paths, small workspaces, and the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "workspaces"
CASES = ROOT / "tests" / "cases"


def read(path):
    return json.loads(Path(path).read_bytes())


def write(path, document):
    Path(path).write_text(json.dumps(document))
    return path


def close(want, rel):
    """Compare by relative difference alone: pytest's absolute 1e-12 would pass any tiny p-value."""
    return pytest.approx(want, rel=rel, abs=0)


def limits(result):
    return [result.observed, *result.expected]


def run(*arguments, stdin=b""):
    """Run the hepfit command in a process of its own."""
    command = [sys.executable, "-m", "hepfit", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def run_json(*arguments, stdin=b""):
    done = run(*arguments, "--json", stdin=stdin)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def modifier(name, kind="normfactor", data=None):
    return {"name": name, "type": kind, "data": data}


def sample(name, data, *modifiers):
    return {"name": name, "data": list(data), "modifiers": list(modifiers)}


def workspace(channels, settings=()):
    """Build a workspace from {channel: (samples, observed counts)}."""
    return {
        "channels": [{"name": name, "samples": item[0]} for name, item in channels.items()],
        "observations": [{"name": name, "data": list(item[1])} for name, item in channels.items()],
        "measurements": [{"name": "main", "config": {"poi": "mu", "parameters": list(settings)}}],
        "version": "1.0.0",
    }


def counting(s, b, n, *modifiers, settings=()):
    """One bin: n ~ Poisson(μs + b), with any modifiers on the background."""
    samples = [sample("signal", [s], modifier("mu")), sample("background", [b], *modifiers)]
    return workspace({"SR": (samples, [n])}, settings)


def on_off(s, b, tau, n, m):
    """Two bins: n ~ Poisson(μs + kb) and m ~ Poisson(kτb), with k free."""
    on = [sample("signal", [s], modifier("mu")), sample("background", [b], modifier("k"))]
    return workspace(
        {"on": (on, [n]), "off": ([sample("background", [tau * b], modifier("k"))], [m])}
    )
