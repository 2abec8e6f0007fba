# shellcheck shell=bash
# The commands and options come from --help, so they are always those of the installed release. The options' values are
# listed here, since --help gives them only in prose.

# Prints the values that an option of a command takes. Fails if the option is not one with a list of values.
_manalyze_values() {
  local site_metrics='calls bytes peak unfreed temporary waste live resident leaked cpu off-cpu faults'
  local diff_metrics="$site_metrics rss_anon overhead pinned retained other untouched live_bytes total shared"
  local check_metrics="$diff_metrics free_ratio fragmentation_ratio impact_score"
  case "$1 $2" in
    *' --at' | *' --from' | *' --to' | *' --since' | *' --split' | *' --overlay-start' | \
      'diff --'*-at | 'diff --'*-from | 'diff --'*-to)
      echo sustained peak worst exit end mark: event: ;;
    'diff -m' | 'diff --metric') echo "$diff_metrics" ;;
    *' -m' | *' --metric') echo "$site_metrics" ;;
    'check --max') echo "${check_metrics// /= }=" ;;
    'check --compare') echo "default $check_metrics" ;;
    'check -f' | 'check --format') echo text json junit markdown ;;
    'events --kind')
      echo allocate release failed_realloc brk map unmap pool_allocate pool_release trim mallopt extra_allocate \
        extra_release object_allocate object_release thread_start thread_end process_start process_end recording_end \
        residency mark ;;
    'export -f' | 'export --format') echo csv folded massif perfetto pprof prism svg ;;
    'export --table') echo allocations stacks profile timeline processes all ;;
    'export --time-unit') echo ms B ;;
    'timeline --time-unit') echo s ms us ns ;;
    'top --sort') echo live growth waste ;;
    'waits --compare') echo totals rates ;;
    'whatif -c' | 'whatif --candidate' | 'whatif --baseline') echo glibc jemalloc mimalloc tcmalloc ;;
    'whatif --pace') echo fast recorded ;;
    *) return 1 ;;
  esac
}

_manalyze() {
  local program=${COMP_WORDS[0]/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
  local commands command=("${COMP_WORDS[1]}") choices='' earlier=''
  # bash splits --option=value into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $option == = ]]; then
    option=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  commands=$("$program" --help 2>/dev/null | sed -nE '/^Commands/,/^$/s/^  ([a-z]+) .*/\1/p')
  if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' --input '* ]]; then
    command=(--input TRACE)
  elif [[ $'\n'$commands$'\n' != *$'\n'"${command[0]}"$'\n'* ]]; then
    command=(summary) # `manalyze TRACE` takes its options.
  fi

  if choices=$(_manalyze_values "${command[0]}" "$option"); then
    [[ $option == --compare && $word == *,* ]] && earlier=${word%,*},
  elif [[ $word == -* ]]; then
    choices=$("$program" "${command[@]}" --help 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    [ "$COMP_CWORD" -eq 1 ] && choices+=' --input --version'
  elif [ "$COMP_CWORD" -eq 1 ]; then
    choices=$commands
    compopt -o plusdirs 2>/dev/null # A trace may stand in place of a command.
  fi
  mapfile -t COMPREPLY < <(compgen -P "$earlier" -W "$choices" -- "${word#"$earlier"}")
  [[ ${COMPREPLY[0]-} == *[:=] ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _manalyze manalyze
