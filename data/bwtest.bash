# shellcheck shell=bash
# Bash completion for bwtest. The program answers from its own option table.

_bwtest() {
    local line=${COMP_LINE:0:COMP_POINT} word answers
    word=${line##* } # bash itself splits words at "="
    COMPREPLY=()
    if [[ $word != -* && $line == *-report* ]]; then
        answers=FILE
    else
        answers=$("$1" "--complete=${word:--}" 2>/dev/null) || return
    fi
    case $answers in
    FILE | DIR)
        local kind=-f
        [[ $answers == DIR ]] && kind=-d
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen "$kind" -- "${word#-*=}")
        ;;
    ?*)
        mapfile -t COMPREPLY <<<"$answers"
        [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null
        ;;
    esac
    return 0
}

complete -F _bwtest bwtest
