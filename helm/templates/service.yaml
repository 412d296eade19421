apiVersion: v1
kind: Service
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "restatus.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
