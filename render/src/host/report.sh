#!/bin/sh
# Written by Kindling. Sends the server one report, with the names of the failed units.
cd "$(dirname "$0")" || exit 0

failed_units() {
    systemctl list-units --state=failed --plain --no-legend --full | head -n 32 |
        while read -r name _; do printf '%s\n' "$name"; done
}

for _ in $(seq 240); do
    status=$(failed_units | curl --disable --config curlrc --globoff --silent --show-error --max-time 30 \
        --data-binary @- --output /dev/null --write-out '%{http_code}')
    # A 409 says that an earlier attempt arrived, though its answer did not.
    if [ "$status" = 200 ] || [ "$status" = 409 ]; then
        rm -f curlrc
        exit 0
    fi
    echo "Kindling has not taken the report: HTTP status $status" >&2
    sleep 15
done
