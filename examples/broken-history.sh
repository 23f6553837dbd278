#!/bin/sh
# Usage: broken-history.sh FOLDER
# Makes a repository of 16 commits, of which the 11th breaks a test. Its `sh test.sh` needs no GPU.
set -eu
git init --quiet --initial-branch main "$1"
cd "$1"
cat >test.sh <<'EOF'
terms=$(cat build/terms)
awk -v terms="$terms" 'BEGIN {
  for (term = 1; n < terms; term /= ++n) sum += term
  error = exp(1) - sum
  printf "<testsuite><testcase name=\"add\"/><testcase name=\"exp\">"
  if (error > 1e-6) printf "<failure message=\"max error %g > 1e-06\"/>", error
  print "</testcase></testsuite>"
}' >report.xml
EOF
echo 'mkdir -p build && cp terms build/' >build.sh
printf 'build\nreport.xml\n' >.gitignore
echo 12 >terms
for number in $(seq 16); do
  subject="Change $number"
  if [ "$number" = 11 ]; then
    echo 6 >terms
    subject="Make exp faster"
  fi
  git add --all
  git -c user.name=Example -c user.email=example@example.org commit --quiet --allow-empty --no-gpg-sign --message "$subject"
done
