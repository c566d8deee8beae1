# shellcheck shell=bash disable=SC2016
mkdir -p dashboards/team site out extra
echo 1 | tee app.conf dashboards/a.json dashboards/team/b.json site/page out/kept out/edited out/removed extra/in ../outside.conf
printf 'MODE=one\nTOKEN=from-env-file\n' >.env
echo PART_TOKEN=of-the-part >part/.env
up

step "a read-only folder has plain files"
inside app 'find /dashboards -type f -o -type l -o -name "..*" | sort; find /dashboards -type l'
step "a file from outside the project is there"
inside app 'cat /outside.conf'
step "the secret of an included project comes from its own .env"
inside app 'cat /run/secrets/token; echo'
step "exec and run find the value of -e in .env"
$C exec -T -e TOKEN app sh -c 'echo $TOKEN'; $C run --rm -T -e TOKEN tool sh -c 'echo $TOKEN'
step "run takes --env-from-file, and -e wins"
printf 'A=1\nB="two words"\nC=${A}${MODE}\n' >more.env; $C run --rm -T --env-from-file more.env -e A=2 tool sh -c 'echo $A $B $C'
step "run uses the files as they are now"
echo 2 | tee app.conf site/page >/dev/null; sed -i s/one/two/ .env
$C run --rm -T app sh -c 'cat /app.conf /site/page; echo $MODE'
step "restart sees the new files, but not the new variable"
echo 3 | tee app.conf site/page dashboards/a.json >/dev/null
$C restart app; inside app 'cat /app.conf /site/page /dashboards/a.json; echo $MODE'
step "up brings the new variable"
up; inside app 'cat /app.conf; echo $MODE'
step "what run writes to a bound folder comes back"
$C run --rm -T tool sh -c 'cd /out; cat kept; echo 2 >edited; rm removed; mkdir -p "new folder" empty; echo 3 >"new folder/f"; ln -s kept link; exit 6'
echo $?; find out -printf '%p %y\n' | sort; cat out/edited out/new*/f
step "a local change during the run stays"
edit() { soon grep -q started log && echo mine >out/kept && echo; }
edit | $C run --rm -T tool sh -c 'echo started; read -r _; echo 4 >/out/other' >log
cat out/kept out/other
step "run --volume mounts a folder, and a file"
$C run --rm -T -v ./extra:/x -v "$PWD/made:/made" -v ./app.conf:/c:ro tool sh -c 'cat /x/in /c | tee /x/result >/made/copy; ! echo 2>/dev/null >/c'
cat extra/result made/copy
step "what run writes beside a running service comes back"
# differs: A bound folder is a copy
$C run --rm -T app sh -c 'echo report >/site/report'; ls site
step "it comes back once that service has stopped"
$C stop app; echo report >site/report; $C run --rm -T app sh -c 'echo later >/site/later'; cat site/later
step "the service then has all of them"
up; inside app 'cd /site; grep . *'
