package main

import (
	"net/http"
	"time"
)

const perPayment = "a transaction each"

var noBaseline side

// catalog is every row, in the order of the table.
func catalog() []row {
	var t table
	t.addPayments()
	t.addBills()
	t.addGuards()
	t.addLedger()
	t.addSales()
	t.addHardCases()
	t.addOverloads(1, "")
	t.addFiles()
	var long table
	long.addLong()
	long.addOverloads(10, "-10x")
	for _, r := range long {
		r.long = true
		t = append(t, r)
	}
	return t
}

// addByHand compares a work with its hand-written twin, over HTTP in the settings and in Go on the first one's deployment.
func (t *table) addByHand(name, twin string, adjust func(*trial), settings []setting) {
	w := works[name]
	t.add(name, "http", api(w), byHandOverHTTP(w).after(adjust).named(twin), settings...)
	t.add(name, "go", inGo(name), byHandInGo(name).after(adjust).named(twin), both(settings[0].deployment, noTarget)...)
}

func asDeployed(*trial)    {}
func alwaysRedis(t *trial) { t.redisURL = t.lab.redis.URL() }
func neverRedis(t *trial)  { t.redisURL = "" }

func (t *table) addPayments() {
	shortTail := times(8).and("p99/5", func(f finding) bool { return 5*f.product.P99 < f.baseline.P99 })
	t.addByHand("transfer-hot", perPayment, asDeployed,
		append(everywhere(withRedis, shortTail, noTarget), single(onPostgres, noTarget), single(onSQLite, noTarget)))
	t.addByHand("transfer-random", perPayment, asDeployed, everywhere(withRedis, times(4), noTarget))
	t.addByHand("token-and-pay", "SET, GETDEL, transaction", alwaysRedis, everywhere(withRedis, times(4), noTarget))
}

func (t *table) addGuards() {
	newKeys, replays := traffic{body: smallBody}, traffic{body: smallBody, replays: true}
	t.add("wrap-new", "http", newKeys.behind(wrapFront), newKeys.behind(durableFiberFront), everywhere(onPostgres, times(1.6), times(0.5))...)
	t.add("wrap-new-no-disk", "http", newKeys.behind(wrapFront), newKeys.behind(fiberFront), both(onPostgres, noTarget)...)
	t.add("wrap-replay", "http", replays.behind(wrapFront), replays.behind(nothing), both(onPostgres, times(0.85))...)
	t.add("wrap-replay-peer", "http", replays.behind(wrapFront), replays.behind(fiberFront), crowd(onPostgres, noTarget))
	t.add("wrap-new", "proxy", newKeys.behind(proxyFront), newKeys.behind(plainProxyFront), everywhere(onPostgres, times(0.6), noTarget)...)
	t.add("wrap-replay", "proxy", replays.behind(proxyFront), replays.behind(plainProxyFront), both(onPostgres, noTarget)...)

	unguarded := byHandOverHTTP(payingUnderKey(toRandomPayee)).after(neverRedis).named("by hand, unguarded")
	t.add("atomic", "http", atomicHandler(toRandomPayee, billHandler{}), unguarded, everywhere(onPostgres, noTarget, noTarget)...)
	onPq := atomicHandler(toOneBiller, billHandler{})
	t.add("atomic-hot", "http", onPq, noBaseline, both(onPostgres, noTarget)...)
	t.add("atomic-hot-pgx", "http", atomicHandler(toOneBiller, billHandler{Pgx: true}), onPq.named("lib/pq"), both(onPostgres, noTarget)...)
	t.add("atomic-pgx", "http", atomicHandler(toRandomPayee, billHandler{Pgx: true}), atomicHandler(toRandomPayee, billHandler{}).named("lib/pq"), both(onPostgres, noTarget)...)
	const pause = 5 * time.Millisecond
	t.addOneBiller("atomic-5ms-hot", billHandler{Pause: pause})
	t.addOneBiller("atomic-5ms-hot-metadata", billHandler{Pause: pause, Metadata: `{"meter":"A-1029","period":"2026-12"}`})
	t.addOneBiller("atomic-5ms-hot-2-legs", billHandler{Pause: pause, Fee: 25})
}

func (t *table) addOneBiller(name string, handler billHandler) {
	t.add(name, "http", atomicHandler(toOneBiller, handler), atomicHandler(toOwnBiller, handler).named("distinct billers"),
		setting{onPostgres, 32, noTarget})
}

func (t *table) addLedger() {
	transfers := api(works["transfer-hot"]).named("transfer-hot")
	t.add("balance", "http", api(works["balance"]), transfers, both(onPostgres, times(1.5))...)
	t.add("hold", "http", api(works["hold"]), transfers, both(onPostgres, times(0.8))...)
	t.add("order-attempt", "http", api(works["order-attempt"]), transfers, both(onPostgres, noTarget)...)
	for _, name := range []string{"balance", "hold", "order-attempt"} {
		t.add(name, "go", inGo(name), inGo("transfer-hot").named("transfer-hot"), both(onPostgres, noTarget)...)
	}
	for _, name := range []string{"hold-and-capture", "refund", "order-10-legs"} {
		t.add(name, "http", api(works[name]), noBaseline, both(onPostgres, noTarget)...)
		t.add(name, "go", inGo(name), noBaseline, both(onPostgres, noTarget)...)
	}
	// 256 clients would keep 25,600 transfers waiting, which on a slow machine is past what the ledger lets queue.
	bulkClients := []setting{{onPostgres, 32, noTarget}, single(onPostgres, noTarget)}
	t.add("bulk-100", "http", api(works["bulk-100"]), noBaseline, bulkClients...)
	t.add("bulk-100", "go", inGo("bulk-100"), noBaseline, bulkClients...)
	t.add("order-1000-legs", "http", api(works["order-1000-legs"]), noBaseline, single(onPostgres, noTarget))
	for _, read := range []string{"balance", "entries"} {
		const short = "a thousand entries"
		many, few, asFast := read+"-million", read+"-thousand", times(0.8)
		t.add(many, "http", api(works[many]), api(works[few]).named(short), both(onPostgres, asFast)...)
		t.add(many, "go", inGo(many), inGo(few).named(short), both(onPostgres, noTarget)...)
	}
}

func (t *table) addSales() {
	t.addByHand("sale-win", "SELECT FOR UPDATE", neverRedis, append(everywhere(withRedis, times(5), times(0.9)), single(onPostgres, times(0.9))))
	t.add("sale-sold-out", "http", api(losing), bareRefusals, everywhere(withRedis, times(0.7), noTarget)...)
	t.add("sale-sold-out", "go", inGo("sale-sold-out"), noBaseline, both(withRedis, noTarget)...)
	flatMemory := target{text: "memory +20%", met: func(f finding) bool { return 5*f.product.Memory <= 6*f.baseline.Memory }}
	t.add("sale-many-losers", "http", countingLosers(5), countingLosers(0.5).named("a tenth as long"), crowd(withRedis, flatMemory))
}

// addHardCases sets what is easy to leave slow beside the product's own easy case.
func (t *table) addHardCases() {
	hot, usual := works["transfer-hot"], crowd(onPostgres, noTarget)
	easy := api(hot).named("transfer-hot")
	for _, name := range []string{"transfer-repeats", "transfer-refusals", "transfer-hot-payer"} {
		t.add(name, "http", api(works[name]), easy, usual)
	}
	t.add("transfer-2-instances", "http", twoInstances(hot), easy, usual)
	t.add("webhook-down", "http", notifying(hot, receiver{}), easy, usual)
	t.add("webhook-slow", "http", notifying(hot, receiver{http.StatusOK, time.Second}), easy, usual)
	t.add("webhook-failing", "http", notifying(hot, receiver{status: http.StatusInternalServerError}), easy, usual)
	t.add("webhook-healthy", "http", notifying(hot, receiver{http.StatusOK, 20 * time.Millisecond}), easy, usual)
	t.add("transfer-delay-1ms", "http", api(hot).after(farAway), easy, both(onPostgres, noTarget)...)

	newKeys := traffic{body: largeBody()}
	replays := traffic{body: newKeys.body, replays: true, mostKeys: 200}
	t.add("wrap-100kb-new", "http", newKeys.behind(wrapFront), newKeys.behind(durableFiberFront), crowd(onPostgres, times(1)))
	t.add("wrap-100kb-new-no-disk", "http", newKeys.behind(wrapFront), newKeys.behind(fiberFront), usual)
	t.add("wrap-100kb-replay", "http", replays.behind(wrapFront), replays.behind(nothing), usual)

	compact := target{text: "400 bytes", absolute: true, met: func(f finding) bool { return f.product.BytesEach < 400 }}
	t.add("storage", "go", storing, noBaseline, single(onPostgres, compact), single(onSQLite, compact))
}

var importTarget = target{text: "8x or 20k, 100 MB", absolute: true, met: func(f finding) bool {
	return f.product.Memory < 100e6 && (f.product.rate() >= 20_000 || f.baseline != nil && f.ratio() >= 8)
}}

func importingUsual() side { return importing(func(s size) int { return s.Imported }) }

func (t *table) addFiles() {
	// A script would send its rows one at a time; the baseline is given the best of several connections.
	oneByOne := byHandInGo("transfer-hot").after(func(t *trial) { t.clients = t.pool }).named(perPayment)
	t.add("import-500k", "cli", importingUsual(), oneByOne, single(onPostgres, importTarget), single(onSQLite, importTarget))
	t.add("export-million", "cli", exporting, noBaseline, single(onPostgres, noTarget))
	t.add("verify-million", "cli", verifying(&longStatements), noBaseline, single(onPostgres, noTarget))
}

func (t *table) addLong() {
	for _, name := range []string{"transfer-hot", "transfer-random"} {
		usual := api(works[name])
		t.add(name+"-at-5m", "http", usual.after(func(t *trial) { t.data = oldBooks }), usual.named("new books"), crowd(onPostgres, times(0.7)))
	}
	streams := times(1).and("100 MB", func(f finding) bool { return f.product.Memory < 100e6 })
	for _, name := range []string{"balances", "totals", "journal"} {
		t.add("report-"+name+"-5m", "cli", reporting(name), verifying(&wideBooks).named("verify"), single(onPostgres, streams))
	}
	for _, list := range []string{"accounts", "transfers"} {
		t.add("page-of-"+list+"-5m", "http", api(readingPage(list, &wideBooks)), api(readingPage(list, &newBooks)).named("new books"), single(onPostgres, times(0.8)))
	}
	linear := times(0.8).and("100 MB", func(f finding) bool { return f.product.Memory < 100e6 })
	t.add("import-5m", "cli", importing(func(s size) int { return s.Huge }), importingUsual().named("import-500k"), single(onPostgres, linear))
}
