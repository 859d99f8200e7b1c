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
assign, assignee, a_reviewer, label, priority: update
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
switch, check_out: checkout switch select context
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
scrape, extract, crawl: scrape extract crawl
article, webpage, web_page, blog: scrape extract url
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
seo, audit, a11y, accessibility: audit lighthouse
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
put_into, put_under, shift, transfer, archive, reparent, organize: move
modified, last_changed, timestamp, how_big, how_large, permissions, owner: info metadata
locally, working_tree, working_copy, dirty, unstaged, untracked: status diff
throw_away, abandon, start_over, take_back: reset checkout clean discard
aside, unfinished, wip, park, in_progress: stash
replay, on_top, linear, squash: rebase
backport, single_commit, one_commit: cherry pick
lost, recover, orphaned, dangling: reflog restore
combine, integrate, land, promote, bring_in, fold, accept: merge
propose, for_review, contribute: pull merge request create
reviewer, said, says, discussion, remarks: review comment note discussion
my_own, own_copy: fork
initialize, version_control, tracking: init
origin, remote, github, server_side: remote
last_touched, last_edited, each_line, this_line, introduced: blame
report, reported, problem, complaint, feature_request, backlog, story, epic, incident: issue
checks, green, red, passing, passed, failing, failed, broke, broken, state, progress, healthy, finished: status
nightly, daily, weekly, hourly, cron, recurring, periodically, every_night, every_day: schedule
lock, guard, prevent, restrict: protect
paste, gist: snippet
hours, worked, timesheet, effort: time spent estimate
callback, hook: webhook
binary, binaries, build_output, asset: artifact asset
syntax, valid, verify, well_formed: validate lint
usage, example, implementation, symbol, defined, source, function: code search
layout, hierarchy, outline, nested: tree directory
glob, pattern, extension, named, called, matching: search pattern
csv, txt, json, markdown, readme, desktop, downloads, laptop, computer, machine, path: file
md: markdown
pdf, docx, xlsx: file parse document
permitted, allowed, may_access, can_access, sandbox: allowed
several, multiple, many, bulk, batch, at_once, together: multiple batch bulk
append, paragraph, bullet, heading, section, checklist: append block children
doc, wiki, notes, knowledge_base, write_up, notebook: page wiki
attribute, custom_field: property field
base, workspace, org, team: workspace organization group base
page_text, page_content, url_content, fetch_url, readable, clean_text, summarize: scrape extract
domain, all_links, all_urls, all_pages, every_page, whole_site, entire_site: map crawl
latest_news, current_events, look_online, the_web: web search
investigate, deep_dive, in_depth, sources: research
literature, publication, citation, journal, scientific, preprint: paper research
changes_on, change_alert, alert_me, notify_me, keep_an, an_eye: monitor
hit, escape, esc, shortcut, hotkey, keyboard, keystroke, ctrl, arrow: press key
localstorage, cookie, sessionstorage, scroll, in_page, document_title: evaluate script
return_to, go_back, previous, forward: navigate back
browser, chrome, chromium, headless: browser page
checkbox, radio, toggle, tick, submit, banner: click fill
login, log_in, sign_in, sign_up, signup, password, search_box: fill form type
width, screen_size, sized, narrow, wider, tablet: resize
pretend, simulate, fake, spoof, mock, geolocation, user_agent, 3g, 4g: emulate
color, font, stylesheet, margin, styling, overriding: css style
looks, visual, appearance, png: screenshot
spinner, loading, loaded, shows_up, disappear, ready: wait
video, recording: screencast record
reorder, slider: drag
response, endpoint, payload, headers, 404, 500: network request
answer, under_the, follow_on: reply thread
catch_up, discussed, missed, latest_messages, recent_messages: history
everyone, roster, staff, directory_of: user member
job_title, timezone, bio: profile
printed, stderr, died, crashed, crashing, tail, crashloop: log
inside, get_into, go_into: exec
localhost, reach, expose, local_port: port forward
instances, scale_up, scale_down, more_copies: scale replica
drain, cordon, maintenance: node
cpu, utilization, metrics: top metrics
deploy, roll_out, go_live, production, prod: deploy rollout apply
uninstall, get_rid, take_down, cancel: delete uninstall
pause, suspend, sleep, freeze, hibernate, turn_off, disable: pause stop
resume, wake, unpause, reactivate, bring_back, revive, turn_on: restore resume
setting, config, configuration, limit, maximum, options: config settings
bucket, blob, s3, object_storage: storage bucket
recommendation, advice, best_practice, rls, misconfiguration, suggestion: advisor audit
api_key, anon, token: key
how_many, count, total, sum, average, aggregate, join, group_by: query sql count
tied, linked, attached_to, belong, associated, connected, related: association relation link
call_with, phone_call, activity, interaction, log_a, log_call: engagement
automation: workflow
activity, i_did, timeline: event activity
policy, constraint, trigger: sql migration
keep_in, in_mind, for_later, long_term, note_that, learned, next_time: memory observation entity
know_about, knows, recollect, remembered, stored: memory search node graph
reports_to, works_at, works_for, married: relation
dentist, doctor, pharmacy, store, bar, gym, museum, pizza, gas_station, closest, nearest, rating, phone_number, office: place
miles, km, kilometers, commuting, transit, bike, how_far: distance directions
street, postcode, zip_code, located, location: address geocode location
mountain, how_high: elevation
library, open_source, popular, package, framework: repository search
space, biggest, largest, disk_usage: size
image, picture, photo, jpg, jpeg, png, audio, logo: media image
junk, untracked, leftover, stray, clean_up: clean
plugin, addon, installed: extension
request_changes, reject: review
throwaway, preview, staging, scratch: branch
fix_over, hotfix: cherry pick
how_do, get_to, train, bus, airport, navigation: directions
entire, whole, mirror: crawl
current_user, myself: whoami self
decide, decision, earlier, previously, last_time: memory search
let_the, team_know, them_know, heads_up: post message
blocking, blocked, depends, duplicate_of: link
board, kanban, due: database query filter
kick_off, fresh, spin_up, provision: create
`;
