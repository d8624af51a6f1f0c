#!/bin/sh
# Export a Slurm site for `emulator run slurm --set slurm.site=FOLDER`.
#
# usage: sh THIS_FILE [--anonymise] [--since DATE] [FOLDER]
#
# It only reads from Slurm, and writes only in FOLDER, which must be new or empty.
# DATE is like 2025-01-31, 2025-01-31T08:00 (UTC) or now-30days. --anonymise numbers the users,
# accounts, job names and reservations, and keeps only the scheduling flags of command lines and the
# scheduling keys of the configuration. Nodes, features, partitions and QOS keep their names.

anonymise=no
since=now-30days
folder=slurm-site

say() { printf '%s\n' "$*" >&2; }
refuse() { say "$*"; exit 2; }

while [ $# -gt 0 ]; do
    case $1 in
        -a | --anonymise | --anonymize) anonymise=yes ;;
        --since) [ $# -gt 1 ] || refuse "--since needs a date"; since=$2; shift ;;
        --since=*) since=${1#*=} ;;
        -*) refuse "usage: sh $0 [--anonymise] [--since DATE] [FOLDER]" ;;
        *) folder=$1 ;;
    esac
    shift
done

case $since in
    [12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]* | now-[0-9]*) ;;
    *) refuse "--since should be like 2025-01-31, 2025-01-31T08:00 or now-30days" ;;
esac

# In UTC no hour comes twice, and the user's own formats would change the columns.
export TZ=UTC LC_ALL=C
unset SLURM_TIME_FORMAT SACCT_FORMAT CDPATH

[ -z "$(ls -A "$folder" 2>/dev/null)" ] || refuse "$folder is not empty; name a new folder"
named=$folder
mkdir -p "$folder" && folder=$(cd "$folder" && pwd) || exit 2
raw=$folder/.unfinished
mkdir -m 700 "$raw" || exit 2
trap 'rm -rf "$raw"' EXIT
trap 'exit 130' HUP INT TERM

# save FILE COMMAND...: keep what the command prints, or else say why not and go on.
save() {
    file=$1
    shift
    "$@" >"$raw/$file" 2>"$raw/.error" </dev/null && return
    say "Left out $file, since $1 failed: $(cat "$raw/.error" "$raw/$file" | sed 1q)"
    rm -f "$raw/$file"
    return 1
}

# running KEY: its value in the controller's configuration.
running() { sed -n "s/^$1 *= *//p" "$raw/scontrol-config.txt" 2>/dev/null | sed 1q; }

# ---- The configuration

# copy_conf PATH NAME: copy a file and those that it includes, side by side, without passwords.
copy_conf() {
    from=$1 name=$2 to=$raw cluster=$cluster anonymise=$anonymise awk '
    function copy(path, name,    line, other, status) {
        copied[path] = name
        taken[name] = 1
        printf "" > (ENVIRON["to"] "/" name)
        while ((status = (getline line < path)) > 0) {
            if (tolower(line) ~ /^[ \t#]*[a-z]*pass[ \t]*=/) line = ""
            if (tolower(line) ~ /^[ \t]*include[ \t]/) {
                other = line
                sub(/^[ \t]*[^ \t]+[ \t]+/, "", other)
                sub(/[ \t\r]*(#.*)?$/, "", other)
                gsub(/"/, "", other)
                gsub(/%c/, ENVIRON["cluster"], other)
                if (other !~ /^\//) other = home other
                if (!(other in copied)) copy(other, new_name(other))
                line = "Include " copied[other]
            }
            print line > (ENVIRON["to"] "/" name)
        }
        if (status < 0) {
            print "Left out " path ", which cannot be read" | "cat >&2"
            # A replay must stop at the gap, not go on without that part.
            print "Include unreadable-" name > (ENVIRON["to"] "/" name)
        }
        close(path)
        close(ENVIRON["to"] "/" name)
    }
    function new_name(path) {
        sub(/.*\//, "", path)
        if (path ~ /^[A-Za-z0-9_][A-Za-z0-9_.-]*\.conf$/ && !(path in taken) &&
            ENVIRON["anonymise"] == "no") return path
        return "part" (++parts) "-" ENVIRON["name"]
    }
    BEGIN {
        home = ENVIRON["from"]
        sub(/[^\/]*$/, "", home)
        taken["slurm.conf"] = taken["gres.conf"] = 1
        copy(ENVIRON["from"], ENVIRON["name"])
    }'
}

scheduling_keys='sched|select|prio|preempt|fairshare|defmem|defcpu|maxmem|accountingstorageenforce'
scheduling_keys=$scheduling_keys'|enforcepartlimits|jobrequeue|jobsubmitplugins|clifilterplugins'
scheduling_keys=$scheduling_keys'|topology|licenses|suspendtime|overtimelimit|completewait'
scheduling_keys=$scheduling_keys'|resvoverrun|dependencyparameters|burstbuffertype|mcsplugin'

# A login node with no copy of slurm.conf can still ask the controller for all that is in it.
conf_from_controller() {
    keys="^(clustername|authinfo|$scheduling_keys)" awk '
        tolower($1) ~ ENVIRON["keys"] && $2 == "=" && NF > 2 && $3 != "(null)" { print $1 "=" $3 }
    ' "$raw/scontrol-config.txt" || return
    scontrol -a -o show node >"$raw/.nodes" || return
    scontrol -a -o show partition >"$raw/.partitions" || return
    awk '{
        line = $1
        for (i = 2; i <= NF; i++) {
            pair = $i
            sub(/^CPUTot=/, "CPUs=", pair)
            sub(/^AvailableFeatures=/, "Features=", pair)
            if (pair ~ /=\(null\)$/) continue
            if ($1 ~ /^PartitionName=/ && pair !~ /^(Total|TRES=|NodeSets=|NodeIndices=)/ ||
                pair ~ /^(CPUs|Sockets|CoresPerSocket|ThreadsPerCore|CoreSpecCount)=/ ||
                pair ~ /^(RealMemory|MemSpecLimit|Gres|Features|Weight)=/) line = line " " pair
        }
        if ($1 ~ /^(Node|Partition)Name=/) print line
    }' "$raw/.nodes" "$raw/.partitions"
}

save scontrol-config.txt scontrol show config
cluster=$(running ClusterName)
for conf in "${SLURM_CONF:-}" "$(running SLURM_CONF)" /run/slurm/conf/slurm.conf \
    /etc/slurm/slurm.conf /etc/slurm-llnl/slurm.conf ""; do
    [ -f "$conf" ] && [ -r "$conf" ] && break
done
if [ -n "$conf" ]; then
    [ -n "$cluster" ] || cluster=$(awk -F '[= \t#]+' 'tolower($1) == "clustername" { print $2 }' "$conf")
    copy_conf "$conf" slurm.conf
    gres=$(dirname "$conf")/gres.conf
    [ ! -r "$gres" ] || copy_conf "$gres" gres.conf
else
    say "No slurm.conf can be read here, so it is written from what scontrol shows"
    save slurm.conf conf_from_controller
fi

# ---- Jobs, accounts and outages

# Older versions lack some fields, and would refuse the whole command.
known=$(sacct --helpformat 2>/dev/null | tr -s ' \n' ',,')
fields=JobID,JobIDRaw,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End
fields=$fields,ElapsedRaw,Suspended,Timelimit,Priority,NNodes,NCPUS,ReqNodes,ReqCPUS,ReqMem
fields=$fields,ReqTRES,AllocTRES,NodeList,Reservation
for field in Constraints Reason Flags SubmitLine; do
    case ,$known, in
        *,$field,* | ,,) fields=$fields,$field ;;
        *) say "This sacct has no field $field" ;;
    esac
done
# A job's name or command line may hold a pipe, and then its columns could not be told apart.
if [ $anonymise = yes ]; then set -- "--delimiter=$(printf '\037')"; else set --; fi
printf 'Since = %s\nExported = %s\n' "$since" "$(date +%Y-%m-%dT%H:%M:%S)" >"$raw/export.txt"
save jobs.psv sacct -a -X -D -P -S "$since" -E now -o "$fields" "$@"

shares() {
    echo "# $(date +%Y-%m-%dT%H:%M:%S) sshare"
    sshare -a -P -m -o Account,User,Partition,RawShares,RawUsage
}
save sshare.txt shares

fields=Account,User,Partition,ParentName,Share,Priority,DefaultQOS,GrpJobs,GrpTRES,GrpSubmit,GrpWall
fields=$fields,GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins
if [ -n "$cluster" ]; then set -- "cluster=$cluster"; else set --; fi
save assoc.psv sacctmgr -P show assoc "$@" WOPLimits "format=$fields"
save qos.psv sacctmgr -P show qos
save events.psv sacctmgr -P show event "$@" "Start=$since" format=NodeName,TimeStart,TimeEnd,State
save reservations.psv sacctmgr -P show reservation "$@" "Start=$since" \
    format=Name,TimeStart,TimeEnd,NodeName,Flags,TRES
save scontrol-res.txt scontrol show res

# ---- Anonymising

# One program reads all the files, so that a name gets the same number in each.
anonymise_all() {
    keys="^(include |nodename|nodeset|downnodes|partitionname|name *=|$scheduling_keys)" \
    to=$folder awk '
    function alias(kind, name) {
        if (kind == "account") name = tolower(name)
        if (name == "" || name == "root" || name == "all") return name
        if (!((kind, name) in aliases)) aliases[kind, name] = kind (++count[kind])
        return aliases[kind, name]
    }
    function each_alias(kind, names,    list, n, i, result) {
        n = split(names, list, ",")
        for (i = 1; i <= n; i++) result = result (i > 1 ? "," : "") alias(kind, list[i])
        return result
    }
    function words(list, set,    each, i) {
        for (i = split(list, each, " "); i; i--) set[each[i]] = 1
    }
    # Whatever is not a known flag before the script is dropped.
    function scheduling_flags(line,    word, n, i, flag, value, kept) {
        # Slurm keeps no quotes, so the second word of a name would pass for the script.
        if (job_name ~ / / && (i = index(line, job_name)))
            line = substr(line, 1, i - 1) "name" substr(line, i + length(job_name))
        n = split(line, word, " ")
        sub(/.*\//, "", word[1])
        if (word[1] !~ /^(sbatch|srun|salloc)$/) return ""
        kept = word[1]
        for (i = 2; i <= n && word[i] ~ /^(-|:$)/ && word[i] !~ /^--(wrap|$)/; i++) {
            flag = word[i]
            if (flag ~ /^--/) sub(/=.*/, "", flag); else flag = substr(flag, 1, 2)
            value = flag == word[i] && (flag in valued || flag in private) ? " " word[++i] : ""
            if (flag in valued || flag in switches) kept = kept " " word[i - (value != "")] value
        }
        return kept " script"
    }
    function cell(column, text,    indent) {
        if (column == "user") return alias("user", text)
        if (column == "jobname") return alias("job", job_name = text)
        if (column == "submitline") return scheduling_flags(text)
        if (column == "state") sub(/ by .*/, "", text)
        if (column == "reservation" || column == "name" && name == "reservations.psv")
            return alias("reservation", text)
        if (column !~ /^(account|parentname|par name)$/) return text
        match(text, /^ */)
        indent = RLENGTH
        return substr(text, 1, indent) alias("account", substr(text, indent + 1))
    }
    function table_line(    cells, n, i, line) {
        if (!width) {
            if ($0 ~ /^#/) return $0
            separator = index($0, "\037") ? "\037" : "|"
            width = split(tolower($0), columns, separator)
            gsub("\037", "|")
            return $0
        }
        # A line end in a job name breaks a record in two. One in the last column is dropped.
        if (held != "" && $0 !~ /^[0-9]/) $0 = held $0
        n = split($0, cells, separator)
        held = n > 1 && n < width ? $0 : ""
        if (n < width) return ""
        for (i = 1; i <= width; i++) {
            if (columns[i] == "submit" && cells[i] !~ /^[0-9][0-9][0-9][0-9]/) return ""
            line = line (i > 1 ? "|" : "") cell(columns[i], cells[i])
        }
        return line
    }
    function conf_line(    i, key, value, line) {
        sub(/[ \t\r]*(#.*)?$/, "")
        $0 = held $0
        held = sub(/\\$/, "") ? $0 : ""
        if (held != "") return ""
        if (match($0, /cred_expire=[0-9]+/)) return "AuthInfo=" substr($0, RSTART, RLENGTH)
        $1 = $1
        if (tolower($0) !~ ENVIRON["keys"]) return ""
        gsub(/[Rr][Ee][Aa][Ss][Oo][Nn] ?= ?"[^"]*"/, "")
        if (match($0, / [Nn]odes= [A-Za-z]+=/)) sub(/ [Nn]odes= /, " ")
        gsub(/ ?= ?/, "=")
        for (i = 1; i <= NF; i++) {
            key = tolower($i)
            sub(/=.*/, "", key)
            if (key ~ /^(nodeaddr|nodehostname|bcastaddr|allocnodes|reason|comment|extra)$/) continue
            if (key ~ /^((allow|deny)accounts|allowgroups)$/) {
                value = tolower(substr($i, length(key) + 2))
                gsub(/"/, "", value)
                $i = substr($i, 1, length(key) + 1) each_alias(key ~ /gr/ ? "group" : "account", value)
            }
            line = line (line == "" ? "" : " ") $i
        }
        return line
    }
    function reservation_line(    i, line) {
        for (i = 1; i <= NF; i++) {
            if ($i ~ /^ReservationName=/) line = "ReservationName=" alias("reservation", substr($i, 17))
            if ($i ~ /^(StartTime|EndTime|Nodes|Flags|TRES)=/) line = line " " $i
        }
        return line
    }
    BEGIN {
        words("-a -b -c -C -d -G -n -N -p -q -t -w -x --array --begin --constraint --cpus-per-gpu" \
            " --cpus-per-task --deadline --dependency --exclude --gpus --gpus-per-node" \
            " --gpus-per-task --gres --hint --mem --mem-per-cpu --mem-per-gpu --mincpus --nodelist" \
            " --nodes --ntasks --ntasks-per-core --ntasks-per-gpu --ntasks-per-node --partition" \
            " --prefer --qos --tasks-per-node --threads-per-core --time --time-min", valued)
        words(": -H -O -s --contiguous --exclusive --hold --kill-on-invalid-dep --nice --no-requeue" \
            " --overcommit --oversubscribe --requeue", switches)
        words("-A -B -D -e -F -i -J -L -m -M -o -S --account --chdir --clusters --comment" \
            " --distribution --error --export --input --job-name --licenses --mail-type --mail-user" \
            " --open-mode --output --reservation --signal --tmp --wckey", private)
    }
    FNR == 1 {
        if (name != "") close(ENVIRON["to"] "/" name)
        name = FILENAME
        sub(/.*\//, "", name)
        width = 0
        held = ""
    }
    {
        if (name ~ /\.conf$/) line = conf_line()
        else if (name == "scontrol-res.txt") line = reservation_line()
        else if (name == "export.txt") line = $0
        else if (name != "scontrol-config.txt") line = table_line()
        else line = $1 ~ /^(BOOT_TIME|SLURM_VERSION|PriorityType|SelectType.*)$/ ? $0 : ""
        if (line != "") print line > (ENVIRON["to"] "/" name)
    }' "$@"
}

for file in "$raw"/*; do
    : >"$folder/${file##*/}"
done
if [ $anonymise = yes ]; then
    anonymise_all "$raw"/* || refuse "Anonymising failed, so the files in $folder are incomplete"
else
    mv "$raw"/* "$folder"
fi

for file in slurm.conf jobs.psv; do
    [ -s "$folder/$file" ] || { say "A replay needs $file, which is missing in $folder"; exit 1; }
done
if awk -F '|' 'NR > 1 && /^[0-9]/ && !seen[$4]++ { users++ } END { exit users > 1 }' "$folder/jobs.psv"; then
    say "jobs.psv has the jobs of at most one user. If PrivateData hides the others', export as an operator"
fi
printf 'Done. To replay it: emulator run slurm --set slurm.site=%s\n' "$named"
