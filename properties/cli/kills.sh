#!/usr/bin/env bash
# kills.sh ULPHOUND [KILLS]: a campaign that is killed, interrupted or out of disk resumes to the result of one that
# was left alone. KILLS_SEED draws other moments.
set -euo pipefail
export LC_ALL=C

kills=${2:-20}
if [[ ! -x ${1:-} || ! $kills =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: kills.sh ULPHOUND [KILLS]" >&2
  exit 2
fi
for tool in jq ps setsid; do
  command -v "$tool" >/dev/null || { echo "skipped: there is no $tool" && exit 77; }
done
# A mount namespace keeps the small disk private, and takes it away whatever becomes of this script.
private=(unshare --map-root-user --mount)
if [[ -z ${KILLS_MAY_MOUNT:-} ]] && "${private[@]}" mount --types tmpfs none /mnt 2>/dev/null; then
  KILLS_MAY_MOUNT=1 exec "${private[@]}" bash "$0" "$@"
fi

# Few cases and many faults, so that much of the time goes in shrinking. One job, so that the order is fixed.
cases=120
faults=floor-division,halves-away,reverse-inclusive,scalar-on-the-left,third-part
campaign=("$(realpath "$1")" fuzz --backend "faulty $faults" --ops "div,round,cum_sum,concat" --dtypes "f32,i8"
  --nodes 1..2 --seed 1 --cases "$cases" --jobs 1 --out campaign --json)
RANDOM=${KILLS_SEED:-1}
top=$(mktemp --directory)
pid=

clean_up() {
  cd /
  [[ -z $pid ]] || session | xargs --no-run-if-empty kill -KILL
  umount --lazy "$top/disk/campaign" 2>/dev/null || true
  rm -rf "$top"
}
trap clean_up EXIT

fail() {
  tail --lines=15 log >&2
  echo "FAILED in ${PWD##*/}, after ${blow:-nothing}: $1" >&2
  exit 1
}

enter() {
  mkdir "$top/$1"
  cd "$top/$1"
  touch log filed
}

# start [WRAPPER...]: in a session of its own, by which its workers can be found once it is dead.
start() {
  : >last
  setsid "$@" "${campaign[@]}" >summary.json 2>last &
  pid=$!
}

session() { ps --sid "$pid" --no-headers --format pid,state | awk '$2 != "Z" { print $1 }' || true; }

# Waits for the campaign, and sets `status`.
finish() {
  local deadline
  status=0
  wait "$pid" 2>/dev/null || status=$?
  cat last >>log
  deadline=$((SECONDS + 30))
  while [[ -n $(session) ]]; do
    ((SECONDS < deadline)) || fail "these workers outlived the campaign: $(session | xargs)"
    sleep 0.01
  done
  pid=
}

# contents FOLDER: the cases in full, and the length of the rest, where addresses and times differ from run to run.
contents() { (cd "$1" && wc --lines -- * | awk '{ print $1, $2 }' && cat -- *.ulp); }

# require_whole ID FOLDER
require_whole() {
  [[ -f $top/alone/$1 ]] || fail "a campaign that is left alone has no finding $1"
  [[ -d $2 ]] || fail "finding $1 was printed or filed, and is not there"
  contents "$2" | diff "$top/alone/$1" - || fail "finding $1 is not whole"
}

# Whatever was printed or filed, now or before, is there and whole.
require_nothing_lost() {
  local id listed=
  {
    # A finding that cannot be written is printed all the same, just before the error. It is due at the next run.
    sed --quiet 's|^replay: .*findings/\([0-9a-f]*\)/case.ulp.*|\1|p' last | head --lines=-$((status == 2))
    [[ ! -d campaign/findings ]] || ls --ignore='*.part' campaign/findings
  } >>filed
  sort --unique --output=filed filed
  while read -r id; do require_whole "$id" "campaign/findings/$id"; done <filed
  # A finding is listed just before its draft is renamed.
  [[ ! -f campaign/campaign.json ]] || listed=$(jq --raw-output '.findings[].id' campaign/campaign.json) ||
    fail "campaign.json is damaged"
  for id in $listed; do [[ -d campaign/findings/$id ]] || require_whole "$id" "campaign/findings/$id.part"; done
}

outcome() {
  jq '{cases, verdicts, findings: [.findings[] | {id, hits}]}' summary.json
  find campaign | sort
}

has_work_left() { [[ ! -f campaign/campaign.json ]] || (($(jq .cases campaign/campaign.json) < cases)); }

resume_and_compare() {
  start
  finish
  ((status == 1)) || fail "the last run ended with status $status"
  require_nothing_lost
  outcome | diff "$top/alone/expected" - || fail "the result differs from that of a campaign that was left alone"
}

# Sleeps for up to a third of what the whole campaign takes.
dawdle() {
  local microseconds=$((RANDOM * whole / 32768 / 3))
  sleep "${microseconds}e-6"
}

# Each of these starts the campaign and deals it a blow.

kill_at_any_time() {
  start
  dawdle
  kill -KILL "$pid" 2>/dev/null || true
}

# kill_at_call CALLS N: as a thread enters its Nth such system call. Nothing that polls can hit so short a moment.
kill_at_call() {
  blow+=" (call $2 of $1)"
  # LeakSanitizer cannot work under a tracer.
  ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 start strace --daemonize --follow-forks --detach-on=execve -qq \
    --output=/dev/null --trace="$1" --inject="$1:signal=KILL:when=$2"
}

# A job starts worker after worker only as it replays and shrinks a failure.
kill_while_shrinking() { kill_at_call vfork $((2 + RANDOM % 20)); }
kill_while_writing() { kill_at_call write $((1 + RANDOM % 12)); }
kill_while_renaming() { kill_at_call /^rename $((1 + RANDOM % 8)); }

# Until then, a signal ends it as it would any program. SIGTERM's handler is the later one, and bit 14 of the mask.
start_until_it_catches_signals() {
  local caught=0
  start
  until ((0x$caught >> 14 & 1)); do
    sleep 0.01
    [[ -s last || ! -d /proc/$pid ]] || continue
    caught=$(ps --pid "$pid" --no-headers --format caught) || return 0
  done
  dawdle
}

press_ctrl_c() {
  start_until_it_catches_signals
  kill -INT -- "-$pid" 2>/dev/null || true
}

# A scheduler signals the workers too, and may reach them first.
terminate_every_process() {
  start_until_it_catches_signals
  session | sort --numeric-sort --reverse | xargs --no-run-if-empty kill -TERM 2>/dev/null || true
}

was_killed() { ((status == 137)) || fail "it ended with status $status, and not by the kill"; }

was_summed_up() {
  ((status <= 1 || status == 3)) || fail "it ended with status $status"
  grep --quiet --extended-regexp '^[0-9,]+ cases?:' last || fail "it printed no summary"
  [[ $(jq .cases summary.json) == "$(jq .cases campaign/campaign.json)" ]] || fail "it did not save all that it did"
}

# survive NAME COUNT CHECK BLOW...: deals the blows in turn until COUNT have landed. One that comes too late does not
# count, and the rest go to a new campaign.
survive() {
  local name=$1 count=$2 check=$3 blows=("${@:4}") landed=0 round=1
  enter "$name-$round"
  while ((landed < count)); do
    blow=${blows[landed % ${#blows[@]}]}
    "$blow"
    finish
    require_nothing_lost
    if has_work_left; then
      "$check"
      ((++landed))
    else
      resume_and_compare
      ((++round <= 5 + count)) || fail "the campaign keeps ending before the blow"
      enter "$name-$round"
    fi
  done
  resume_and_compare
  echo "$name: $landed landed on $round campaign(s), and nothing was lost"
}

# The disk grows each time that it fills up.
survive_a_full_disk() {
  local size=4 step failures=0 cause="No space left on device" limit=()
  enter disk
  step=$(($(du --summarize --block-size=1K "$top/alone/campaign" | cut --fields=1) / 5))
  if [[ -n ${KILLS_MAY_MOUNT:-} ]]; then
    mkdir campaign
    mount --types tmpfs none campaign
  else
    size=1 step=2 cause="File too large"
  fi
  while has_work_left; do
    blow="a limit of $size KiB"
    if [[ -n ${KILLS_MAY_MOUNT:-} ]]; then
      mount --options "remount,size=${size}k" --options-source disable none campaign
    else
      # The pipes keep the limit off what is printed.
      # shellcheck disable=SC2016
      limit=(bash -c 'set -o pipefail; trap "" XFSZ; (ulimit -f "$0" && exec "$@") 2>&1 | cat >&2' "$size")
    fi
    start "${limit[@]}"
    finish
    require_nothing_lost
    ((status != 1)) || break
    ((status == 2)) || fail "it ended with status $status, not 2"
    grep --quiet "campaign.*$cause" last || fail "no error names the file and the cause"
    ((++failures < 50)) || fail "it never has enough room"
    size=$((size + step + RANDOM % step))
  done
  ((failures >= 2)) || fail "the disk was full only $failures time(s)"
  [[ -z ${KILLS_MAY_MOUNT:-} ]] || mount --options remount,size=64m --options-source disable none campaign
  resume_and_compare
  echo "disk: '$cause' $failures times, and nothing was lost"
}

enter alone
began=${EPOCHREALTIME/./}
start
finish
whole=$((${EPOCHREALTIME/./} - began))
((status == 1)) || fail "it ended with status $status"
(($(jq '.findings | length' summary.json) >= 4)) || fail "there are too few findings to lose"
outcome >expected
for folder in campaign/findings/*; do contents "$folder" >"${folder##*/}"; done

blows=(kill_at_any_time)
if strace --output=/dev/null --detach-on=execve true 2>/dev/null; then
  blows+=(kill_while_shrinking kill_while_writing kill_at_any_time kill_while_renaming)
else
  echo "strace cannot run here, so no kill is aimed at shrinking or writing"
fi
survive kills "$kills" was_killed "${blows[@]}"
survive ctrl-c 4 was_summed_up press_ctrl_c
survive sigterm 4 was_summed_up terminate_every_process
survive_a_full_disk
