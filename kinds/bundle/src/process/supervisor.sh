# shellcheck shell=sh
# Stays between the broker and a bundle, to record its exit code when the broker is not there: FOLDER ACTION.
# Its standard input is a locked file, so the lock is held exactly while it lives. Its standard output is the gate.
umask 077
echo $$ >"$1/pid" && read -r _ <&1 || exit
exec >/dev/null

# Keeps the last megabyte or two. What cannot be written is dropped, so that the bundle never waits for its log.
keep_log() {
  trap '' TERM
  size=0
  while dd bs=4096 count=256 >>"$1/log"; do
    before=$size
    size=$(wc -c <"$1/log") || break
    [ "$size" -gt "$before" ] || break
    if [ "$size" -gt 1000000 ]; then
      mv -f "$1/log" "$1/log.old" || break
      size=0
    fi
  done
  cat >/dev/null
}

trap : TERM
{
  trap : TERM
  BUNDLE_INPUT=$1/input BUNDLE_OUTPUT=$1/output "$1/bundle/run" "$2" </dev/null
  echo $? >"$1/exit.new"
  # With no broker to store the results now, they must reach the disk before the exit code does.
  kill -0 "$PPID" 2>/dev/null || sync
  mv "$1/exit.new" "$1/exit"
} 2>&1 | keep_log "$1"
