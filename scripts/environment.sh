# Sourced by scripts/test and scripts/demo.
# httpcore2 2.19 raises OverflowError for a timeout above 2^31 ms, which fails every model download.
if [ "${HF_HUB_ETAG_TIMEOUT:-0}" -gt 2000000 ]; then
    export HF_HUB_ETAG_TIMEOUT=2000000
fi
