# shellcheck shell=bash
# The options come from --help, and the probes and counters from --list-probes, so they are always those of the
# installed release.

# Prints the values that an option takes, or nothing if it takes a file or free text.
_mprofiler_values() {
  local program=$1 option=$2
  case $option in
    -p | --pid) compgen -G '/proc/[0-9]*' | cut -d/ -f3 ;;
    --name) cat /proc/[0-9]*/comm 2>/dev/null | grep -E '^[[:alnum:]_.+-]+$' ;;
    --category) echo /name/time /name-time /time-name /name ;;
    --waits-source) echo auto bpf proc proc-only ;;
    --probe)
      echo system all
      "$program" --list-probes | sed -nE '/^Probes/,/^$/s/^  [* ] ([^ ]+).*/\1/p'
      ;;
    --counter | --system-counter) "$program" --list-probes | sed -nE '/^Counters/,$s/^  [* ] ([^ ]+) *$/\1/p' ;;
  esac
}

_mprofiler() {
  local program=${COMP_WORDS[0]/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]}
  local help with_value choices=() earlier='' option='' index
  help=$("$program" --help 2>/dev/null)
  with_value=" $(sed -nE 's/^  ((-.), )?(--[a-z-]+) [^ ].*/\2 \3/p' <<<"$help" | tr '\n' ' ')"
  COMPREPLY=()

  # Find out whether the word is an option's value, or one of the recorded command's own arguments. bash splits words at
  # "=" and ":", so those join their neighbours here.
  for ((index = 1; index < COMP_CWORD; index++)); do
    case ${COMP_WORDS[index]} in
      [=:]) [[ -n $option ]] || ((index++)) ;;
      --) [ $((index + 1)) -eq "$COMP_CWORD" ] || return 0 ;;
      *)
        if [[ -n $option ]]; then
          option=
        elif [[ $with_value == *" ${COMP_WORDS[index]} "* ]]; then
          option=${COMP_WORDS[index]}
        elif [[ ${COMP_WORDS[index]} != -* ]]; then
          return 0
        fi
        ;;
    esac
  done
  [ "$index" -eq "$COMP_CWORD" ] || return 0

  if [[ -n $option ]]; then
    [[ $word == = ]] && word=
    [[ $word == *,* ]] && earlier=${word%,*},
    choices=(-W "$(_mprofiler_values "$program" "$option")")
  elif [[ $word == -* ]]; then
    choices=(-W "$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help" | sed -E 's/^--(print-.*)/& --no-\1/')")
  elif [[ $word != */* ]]; then
    choices=(-c)
  else
    return 0
  fi
  mapfile -t COMPREPLY < <(compgen -P "$earlier" "${choices[@]}" -- "${word#"$earlier"}")
}
complete -o default -F _mprofiler mprofiler
