{{- /* Mistakes that values.schema.json cannot see, or cannot explain. */}}
{{- $derived := include "kindling.derived" . | fromYaml }}
{{- $_ := required "url: say where machines reach the server, as in --set url=https://boot.example.com" .Values.url }}
{{- range .Values.watchNamespaces }}
{{- if has . $derived.pools }}
{{- fail (printf "watchNamespaces: %s is in poolNamespaces too; keep one" .) }}
{{- end }}
{{- end }}
{{- if and .Values.allNamespaces .Values.watchNamespaces }}
{{- fail "watchNamespaces: allNamespaces covers them; keep one of the two" }}
{{- end }}
{{- if and .Values.openshiftJoin (not $derived.pools) }}
{{- fail "openshiftJoin: only pools use it; turn it off, or set poolNamespaces" }}
{{- end }}
{{- if and .Values.openshiftJoinTokens (not (and .Values.openshiftJoin .Values.secretSources)) }}
{{- fail "openshiftJoinTokens: the server must read the cluster's CA and each token's Secret; set openshiftJoin and secretSources too" }}
{{- end }}
{{- if and .Values.outsideCA.tlsSecret (not .Values.outsideCA.bundle) }}
{{- fail "outsideCA.tlsSecret: set outsideCA.bundle to the CA that signed it" }}
{{- end }}
{{- if and .Values.outsideCA.bundle .Values.extraNames }}
{{- fail "extraNames: with outsideCA the certificate is yours; put the names there" }}
{{- end }}
{{- if and (eq .Values.expose.type "Route") (regexMatch "^[0-9.]+$|:" $derived.host) }}
{{- fail "url: a Route is found by name; give a DNS name, or another expose.type" }}
{{- end }}
{{- if and .Values.expose.sourceRanges (ne .Values.expose.type "LoadBalancer") }}
{{- fail "expose.sourceRanges: only a LoadBalancer enforces them; remove them" }}
{{- end }}
{{- if and .Values.expose.loadBalancerClass (ne .Values.expose.type "LoadBalancer") }}
{{- fail "expose.loadBalancerClass: only a LoadBalancer has one; remove it" }}
{{- end }}
{{- if not (has .Values.expose.type (list "LoadBalancer" "NodePort")) }}
{{- if or .Values.expose.nodePort .Values.netboot.nodePort .Values.expose.externalTrafficPolicy }}
{{- fail "expose.type: only NodePort and LoadBalancer take a nodePort or an externalTrafficPolicy; remove those" }}
{{- end }}
{{- end }}
{{- $policy := .Values.expose.externalTrafficPolicy | default (eq .Values.expose.type "NodePort" | ternary "Cluster" "Local") }}
{{- if and .Values.netboot.allow (eq $policy "Cluster") }}
{{- fail "netboot.allow: the Service would hide each machine's address; set expose.externalTrafficPolicy to Local" }}
{{- end }}
{{- range $labels := list .Values.podLabels .Values.secretgen.podLabels .Values.mcs.podLabels }}
{{- range list "app.kubernetes.io/name" "app.kubernetes.io/component" }}
{{- if hasKey ($labels | default dict) . }}
{{- fail (printf "podLabels: the Services find the pods by %s; remove it" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq (int .Values.mcs.port) (int .Values.metrics.port) }}
{{- fail "metrics.port: it is mcs.port too; give another" }}
{{- end }}
{{- if and .Values.netboot.allow (not .Values.netboot.url) }}
{{- fail "netboot.allow: the listener is off; set netboot.url" }}
{{- end }}
{{- if and .Values.netboot.url (eq .Values.expose.type "Route") }}
{{- fail "netboot.url: a Route hides each machine's address, and passes only TLS here; give another expose.type" }}
{{- end }}
{{- if and .Values.netboot.url (eq $derived.netbootPort $derived.port) }}
{{- fail "netboot.url: it has the port of url; give another" }}
{{- end }}
{{- if and .Values.netboot.url (has (int .Values.netboot.port) (list (int .Values.mcs.port) (int .Values.metrics.port))) }}
{{- fail "netboot.port: it is mcs.port or metrics.port too; give another" }}
{{- end }}
