# Stands before a program on PATH. It restores the hooks that `PYTHONPATH=src pytest` or
# `NODE_OPTIONS=... jest` would drop, and hands the runners that take no hook to a wrapper.
gc_name=${0##*/}

# Only later entries count, so that another shim which does the same cannot send us round in circles.
gc_rest=":$PATH:"
gc_rest=${gc_rest#*":$gc_folder/bin:"}
gc_real=
while [ -n "$gc_rest" ] && [ -z "$gc_real" ]; do
  gc_entry=${gc_rest%%:*}
  gc_rest=${gc_rest#*:}
  if [ "$gc_entry" != "$gc_folder/bin" ] && [ -f "$gc_entry/$gc_name" ] && [ -x "$gc_entry/$gc_name" ]; then
    gc_real=$gc_entry/$gc_name
  fi
done
if [ -z "$gc_real" ]; then
  echo "sh: $gc_name: not found" >&2
  exit 127
fi
[ -n "${GRAPHCYCLE_RESULTS-}" ] || exec "$gc_real" "$@"

case ${PYTHONPATH-} in
  "$gc_folder/python-path" | "$gc_folder/python-path:"*) ;;
  *) export PYTHONPATH="$gc_folder/python-path${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case ${NODE_OPTIONS-} in
  *"$gc_preload"*) ;;
  *) export NODE_OPTIONS="$gc_preload${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac

for gc_word in "$@"; do
  case "$gc_name $gc_word" in
    "go test" | "cargo test" | "cargo t")
      exec "$gc_python" -E -S -B "$gc_folder/python-path/graphcycle_$gc_name.py" "$gc_real" "$@"
      ;;
  esac
done
exec "$gc_real" "$@"
