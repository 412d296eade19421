#!/usr/bin/env bash
# Prints restatus.yaml: the chart with its default values.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "# Generated from helm/ by \`make manifests\`."
# Versions of Helm differ in their blank lines.
"${HELM:-helm}" template restatus helm --namespace restatus-system --kube-version 1.29.0 \
  --set image.repository=restatus | sed -e '/^# Source: /d' -e '/^$/d'
