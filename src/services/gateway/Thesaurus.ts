// People ask in the words of their task, and servers describe tools in the words of their API.
// Before each colon are words or pairs of words that a query may have. After it are those to look for too.
export const THESAURUS = `
create, new, add, make, insert, file_a, open_a, start, set_up, register, raise, submit, generate: create add new post insert
get, read, show, view, see, fetch, look, display, retrieve, check, inspect, load, print, what: get read retrieve show view list
list, all, browse, which, enumerate, overview, recent: list get
find, search, lookup, look_up, look_for, locate, grep, filter, where, discover: search find query list
update, edit, change, modify, set, rename, alter, fix, correct, patch, mark, adjust, bump, replace: update edit patch set modify
delete, remove, drop, erase, destroy, forget, discard, clear, purge, rid, trash, tear_down, wipe: delete remove
run, execute, exec, evaluate, eval, trigger, invoke, kick_off, launch: run execute exec evaluate
stop, cancel, abort, kill, halt, terminate: stop cancel
retry, rerun, re_run, again, restart: retry restart
save, write, store, persist, dump: write save create
copy, duplicate, clone: copy duplicate clone fork
move, rename, relocate: move rename
download, export: download export get
upload, attach, attachment: upload attachment
close, shut, resolve, reopen: close update state
undo, revert, roll_back, rollback, unstage, restore: reset revert undo rollback rollout restore
compare, diff, difference, changed, changes: diff compare
detail, info, information, metadata, describe, size, properties: info details describe get
wait, until, appear: wait
approve, approval, lgtm, sign_off: approve review
assign, assignee, label, priority: update
comment, reply, respond, note, remark, feedback: comment note reply discussion thread
inline: thread position
user, person, people, coworker, colleague, teammate, member, someone, employee, who: user member profile
whoami, my_account, am_i, logged_in: self current authenticated user
pr, prs, pull_request, mr, mrs, merge_request: pull merge request
bug, ticket, defect: issue ticket
repo, repository, project, codebase: repository repo project
ci, build, cicd, workflow: pipeline job workflow
output, log, logs, trace, stdout, crash: log output
history, recent_commits: log history commits
blame, authored, who_wrote, who_changed: blame
stash, shelve, set_aside, uncommitted: stash status
sync, upstream, latest, up_to: pull fetch update
switch, check_out: checkout switch select
stage: add
publish, ship: release push publish deploy
release, version, changelog: release tag
secret, env, environment_variable, credential: variable secret
sprint, iteration: milestone iteration
docs, documentation, manual: docs documentation wiki
file, disk, local, document: file
folder, directory, dir, mkdir, ls: directory folder
tree, structure, recursive: tree
cat, contents: read file
database, db, sql, postgres, postgresql, mysql, sqlite, select, count_rows: database sql query
table, schema, column, field: table schema field property
row, record, entry, item: row record object
ddl, alter_table, create_table, migrate, index: migration
spreadsheet, sheet: table record sheet
website, site, webpage, url, link, web, article, homepage, blog: url page web website
open, go_to, visit, goto, browse_to, reload, refresh: navigate open
back, previous_page: back navigate
scrape, extract, article, crawl: scrape extract crawl
google, internet, online, news, web_search: web search
sitemap: map
screenshot, picture, capture, image, photo: screenshot image
click, press, tap, button: click press
type, enter, fill, input, form, textbox: type fill form
dropdown, choose, pick: select option
popup, alert, confirm, modal: dialog
mouse_over, tooltip: hover
tab, window: tab page
js, javascript, script: evaluate script javascript
dom, accessibility, elements: snapshot
xhr, http, api_call, traffic, ajax: network request
slow, slowly, speed, fast, latency, lcp, vitals, profile, perf: performance trace
leak, heap: heap memory
mobile, phone, viewport, responsive, dark_mode, throttle, offline, device: emulate resize
seo, audit, a11y: audit lighthouse
error, warning, exception: console log error
send, tell, notify, announce, ping, dm, say, inform, message: send post message
chat, conversation, channel, room: channel message history
react, emoji, thumbs, like: reaction emoji
email, mail, inbox: email mail message
calendar, meeting, appointment, schedule: calendar event meeting
remind, reminder, todo, follow_up, task: task todo
lead, contact, customer, client, deal, company, crm, prospect, sales: crm object contact
associate, link, relate, connect, relationship, relation: association relation link
remember, memorize, recall, forget, fact, memory, know, preference: memory observation entity knowledge
drive, driving, route, commute, travel, walk, far, eta, directions: directions distance travel
coordinates, latitude, longitude, lat, gps, address: geocode coordinates address
restaurant, cafe, coffee, shop, hotel, nearby, near, business, opening_hours, venue: place
altitude, height, sea_level: elevation
k8s, kubernetes, kube, cluster, pod, namespace, container, replica, ingress, configmap: kubernetes kubectl resource
manifest, yaml: apply manifest
replicas, scale: scale
shell, terminal, bash, ssh, command: exec command shell
tunnel: forward
chart: helm chart
serverless, lambda: function
cost, price, bill, billing, charge, payment, invoice: cost price payment invoice
security, vulnerability, cve: security vulnerability
paper, academic, arxiv, study: paper research
monitor, watch, track: monitor watch
`;
