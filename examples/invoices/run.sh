#!/usr/bin/env bash
# From a folder of invoices to a workbook in which the disputed cells are marked. The invoices are invented.
# Usage: scripts/ollama.sh examples/invoices/run.sh [FOLDER]
set -euo pipefail

here=$(dirname "$0")
out=${1:-invoices-out}
mkdir -p "$out"
export OPENAI_BASE_URL=${CONSENSUS_TEST_OLLAMA:?Set this to the base URL of an Ollama that serves smol360}

# Exit code 3 says that some cells need a person, which is what the marks are for.
consensus batch "$here/inbox" --config "$here/council.toml" --concurrency 1 \
  --question "Extract the vendor, the invoice number, each line and the total from this invoice." \
  --out "$out/invoices.xlsx" || [ $? -eq 3 ]
