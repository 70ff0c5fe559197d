#!/usr/bin/env bash
# From unlabelled tickets, through review and calibration, to a better second batch.
# The tickets are invented and model-labelled. With REVIEW=page you label them yourself, in the browser.
# Usage: scripts/ollama.sh examples/tickets/run.sh [FOLDER]
set -euo pipefail

here=$(dirname "$0")
out=${1:-tickets-out}
mkdir -p "$out"
export OPENAI_BASE_URL=${CONSENSUS_TEST_OLLAMA:?Set this to the base URL of an Ollama that serves smol360}

# Exit code 3 only says that some rows need a person.
batch() {
  consensus batch "$here/$1" --config "$here/council.toml" --template 'What is the topic of "{text}"' \
    --id-column id --concurrency 1 "${@:2}" || [ $? -eq 3 ]
}

# 1. No seat has earned any trust yet, so hear them all, and accept only what all three say.
first=(first.csv --quorum 3 --wait-for-all --journal "$out/first.db" --out "$out/first.csv" --review "$out/review.csv")
batch "${first[@]}"

# 2. A person settles the rest. The same batch then writes their answers into its results, with no call.
if [ "${REVIEW:-}" = page ]; then
  trap : INT
  consensus review "$out/first.db"
  trap - INT
else
  python "$here/person.py" fill "$out/review.csv"
  [ "$(wc -l <"$out/review.csv")" -eq 1 ] || consensus label "$out/first.db" "$out/review.csv"
fi
batch "${first[@]}"

# 3. Those labels, and the ballots that are already paid for, say whom to trust.
consensus calibrate --from-journal "$out/first.db" --out "$out/profile.json"

# 4. New tickets, by a plain majority and by the calibrated council.
batch inbox.csv --out "$out/majority.csv"
batch inbox.csv --profile "$out/profile.json" --tolerate 0 --out "$out/calibrated.csv"
python "$here/person.py" score "$out/majority.csv"
python "$here/person.py" score "$out/calibrated.csv"
