#!/usr/bin/env bash
# Installs Ollama from conda-forge, serves SmolLM2-360M as "smol360" on loopback, and runs the given command with
# CONSENSUS_TEST_OLLAMA set to the base URL. Usage: scripts/ollama.sh make test
set -euo pipefail

tools=${CONSENSUS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-consensus}
python=$(dirname "$0")/../.venv/bin/python
ollama=$tools/ollama/bin/ollama
mkdir -p "$tools"
[ -x "$ollama" ] || micromamba create -q -y -p "$tools/ollama" -c conda-forge --override-channels 'ollama=*=cpu*'

port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
# Without OLLAMA_NO_CLOUD, the server contacts its maker.
export OLLAMA_HOST=127.0.0.1:$port OLLAMA_NO_CLOUD=1 OLLAMA_MODELS=$tools/models OLLAMA_NUM_PARALLEL=4
"$ollama" serve >"$tools/ollama-$port.log" 2>&1 &
server=$!
trap 'kill $server' EXIT
for _ in $(seq 150); do "$ollama" list >/dev/null 2>&1 && break || sleep 0.2; done

if ! "$ollama" show smol360 >/dev/null 2>&1; then
  "$python" - "$tools/smol" <<'PYTHON'
import sys
from huggingface_hub import snapshot_download
snapshot_download("HuggingFaceTB/SmolLM2-360M-Instruct", local_dir=sys.argv[1], allow_patterns=["*.json", "*.safetensors"])
PYTHON
  echo "FROM $tools/smol" >"$tools/Modelfile"
  "$ollama" create smol360 -q q8_0 -f "$tools/Modelfile" 2>&1 | tail -n 1
fi

# Beside other work, its threads spin while they wait for each other, and one is many times quicker. 0 uses every core.
printf 'FROM smol360\nPARAMETER num_thread %s\n' "${CONSENSUS_OLLAMA_THREADS:-0}" >"$tools/Threads"
"$ollama" create smol360 -f "$tools/Threads" >/dev/null 2>&1

CONSENSUS_TEST_OLLAMA=http://$OLLAMA_HOST/v1 "$@"
