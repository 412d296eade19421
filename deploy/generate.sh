#!/usr/bin/env bash
# Prints restatus.yaml: the chart with its default values. An argument names the image.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "# Generated from helm/ by \`make manifests\`."
# Versions of Helm differ in their blank lines.
"${HELM:-helm}" template restatus helm --namespace restatus-system --kube-version 1.29.0 \
  --set "image.repository=${1:-restatus}" | sed -e '/^# Source: /d' -e '/^$/d'
