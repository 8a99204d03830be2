"""The real Agent Client Protocol agents, each talking to a scripted model on loopback.

    def test_a_review(acp_agent, repo):
        model = acp_agent("gemini")
        model.script(read_file(repo / "a.py"), reply({...}))

The agent is then on this test's PATH, with a dummy login and a model where its user would keep them.
Any other address is sent to a proxy that refuses.
"""

import json
import os
import shlex

import pytest

from tests.support import chat_api, gemini_api
from tests.support.hosts import DUMMY_KEY
from tests.support.models import Model
from tests.support.programs import require
from tests.support.repos import write

MODELS = {"gemini": "gemini-2.5-pro", "opencode": "scripted/big", "qwen": "big", "copilot": "big"}
LIMITS = {"context": 200_000, "output": 8000}


def _set_up(name, url):
    """Its files in the home folder, and its variables."""
    match name:
        case "gemini":
            settings = {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "model": {"name": MODELS[name]},
            }
            files = {".gemini/settings.json": settings, ".gemini/.env": f"GEMINI_API_KEY={DUMMY_KEY}\n"}
            return files, {"GOOGLE_GEMINI_BASE_URL": url}
        case "opencode":
            provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}}
            provider["models"] = {"big": {"cost": {"input": 10, "output": 0}, "limit": LIMITS}, "small": {}}
            files = {
                ".config/opencode/opencode.json": {"model": MODELS[name], "provider": {"scripted": provider}},
                ".local/share/opencode/auth.json": {"scripted": {"type": "api", "key": DUMMY_KEY}},
            }
            return files, {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        case "qwen":
            settings = {"security": {"auth": {"selectedType": "openai"}}, "model": {"name": MODELS[name]}}
            settings["security"]["auth"] |= {"apiKey": DUMMY_KEY, "baseUrl": f"{url}/v1"}
            return {".qwen/settings.json": settings}, {}
    provider = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": DUMMY_KEY}
    return {}, {**provider, "COPILOT_MODEL": MODELS[name], "COPILOT_OFFLINE": "true"}


@pytest.fixture
def acp_agent(home):
    models = []

    def install(name):
        program = shlex.quote(str(require(name)))
        models.append(model := Model(gemini_api if name == "gemini" else chat_api))
        files, variables = _set_up(name, model.url)
        write(
            home, {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
        )
        variables |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}
        exports = " ".join(f"{variable}={shlex.quote(value)}" for variable, value in variables.items())
        write(home, {f"acp-bin/{name}": f'#!/bin/sh\nexport {exports}\nexec {program} "$@"\n'})
        (home / "acp-bin" / name).chmod(0o755)
        os.environ["PATH"] = f"{home / 'acp-bin'}:{os.environ['PATH']}"
        return model

    yield install
    for model in models:
        model.close()
