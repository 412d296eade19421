#!/usr/bin/env bash
# Checks the Python and TypeScript probes. The Java compiler checks its probe when the image is built.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(realpath -m ../../.tools/client-linters)

python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
"$tools/bin/ruff" check --no-cache --line-length 100 --target-version py313 --extend-select B,E,I,UP python
"$tools/bin/ruff" format --no-cache --line-length 100 --check python
"$tools/bin/mypy" --cache-dir /dev/null --strict --python-version 3.13 --ignore-missing-imports python/probe.py

cp node/* "$tools"
cd "$tools"
npm ci --ignore-scripts --no-audit --loglevel error
npx tsc --noEmit --strict --noUnusedLocals --noUnusedParameters --erasableSyntaxOnly --skipLibCheck \
  --module nodenext --target es2024 --types node probe.ts
