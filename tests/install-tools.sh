#!/bin/sh
# Installs the real programs that the tests drive. Tests skip, and say so, for any that stay missing.
set -eu

install_system_programs() {
  missing=""
  for pair in bwrap:bubblewrap socat:socat gh:gh chromium:chromium firefox-esr:firefox-esr tmux:tmux zsh:zsh cargo:cargo git-lfs:git-lfs git-crypt:git-crypt go:golang-go mvn:maven; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
  done
  ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null || missing="$missing postgresql"
  command -v ip >/dev/null || [ -x /usr/sbin/ip ] || [ "$(uname)" != Linux ] || missing="$missing iproute2"
  if [ -n "$missing" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    # shellcheck disable=SC2086
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing >/dev/null ||
      echo "Could not install:$missing"
  elif [ -n "$missing" ]; then
    echo "Not installed, so their tests will skip:$missing"
  fi
}
# Beside the rest, since both mostly wait for downloads.
install_system_programs &
system=$!

node_tools="$GRAPHCYCLE_TEST_TOOLS/node"
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 axe-core@4.14.1"
packages="$packages @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @qwen-code/qwen-code@0.24.4 @github/copilot@1.0.102"
# Inspector 2 needs Node 22, and its 1.0 client alone fails to find its own package.json.
packages="$packages @modelcontextprotocol/inspector-cli@0.16.8"
packages="$packages pnpm@10.34.11 vitest@4.1.12 jest@30.5.2 mocha@12.0.3"
if [ "$(cat "$node_tools/installed" 2>/dev/null)" != "$packages" ]; then
  # shellcheck disable=SC2086
  npm install --prefix "$node_tools" --no-audit --no-fund --loglevel error $packages
  echo "$packages" >"$node_tools/installed"
fi

if ! command -v glab >/dev/null && [ ! -x "$GRAPHCYCLE_TEST_TOOLS/glab/bin/glab" ]; then
  micromamba create --yes --quiet --prefix "$GRAPHCYCLE_TEST_TOOLS/glab" --channel conda-forge glab=1.91.0 ||
    echo "Could not install glab with micromamba, so its tests will skip."
fi
if [ ! -x "$GRAPHCYCLE_TEST_TOOLS/geckodriver/bin/geckodriver" ]; then
  micromamba create --yes --quiet --prefix "$GRAPHCYCLE_TEST_TOOLS/geckodriver" --channel conda-forge geckodriver=0.36.0 ||
    echo "Could not install geckodriver with micromamba, so the Firefox test will skip."
fi

# The two lines of Yarn have one program name, so each gets a folder.
for pair in yarn:yarn@1.22.22 berry:@yarnpkg/cli-dist@4.19.0; do
  [ -x "$GRAPHCYCLE_TEST_TOOLS/${pair%%:*}/node_modules/.bin/yarn" ] ||
    npm install --prefix "$GRAPHCYCLE_TEST_TOOLS/${pair%%:*}" --no-audit --no-fund --loglevel error "${pair#*:}"
done
if [ ! -x "$GRAPHCYCLE_TEST_TOOLS/poetry/bin/poetry" ]; then
  python3 -m venv "$GRAPHCYCLE_TEST_TOOLS/poetry"
  "$GRAPHCYCLE_TEST_TOOLS/poetry/bin/pip" install --quiet poetry==2.5.4
fi

wait "$system"
