#!/usr/bin/env bash
# Prints monitoring.yaml: the chart's monitoring objects.
set -euo pipefail
cd "$(dirname "$0")/../.."

echo "# Generated from helm/ by \`make manifests\`."
"${HELM:-helm}" template restatus helm --namespace restatus-system --kube-version 1.29.0 \
  --set image.repository=restatus,monitoring.podMonitor=true,monitoring.alerts=true,monitoring.dashboard=true \
  --show-only templates/monitoring.yaml | sed -e '/^# Source: /d' -e '/^ *$/d'
