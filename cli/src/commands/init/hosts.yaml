# One BootConfig for each host. This one gets its address from DHCP.
# To make them from a spreadsheet instead, run: kindling import hosts.csv > hosts.yaml
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: example}
spec:
  values: {site: my desk}
