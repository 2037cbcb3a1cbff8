# A profile gives settings to every BootConfig that its selector matches.
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata:
  name: lab
spec:
  selector:
    matchLabels:
      site: lab
  time:
    servers:
    - ntp1.example.com
    - 192.0.2.1
  # For the user core. Put your own key here: nobody holds the private half of this one.
  sshAuthorizedKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINqkYcSCrhJmNce00QpWt0zsA6qnsel84mKKSaOuDW9Z admin@example.com
