package main

// A target bounds a figure's median, or its ratio to another's.
type target struct {
	text    string
	of, per figure // per is the zero figure if there is no ratio
	atMost  bool
	bound   float64
}

// A figure names one series of measurements.
type figure struct{ work, contestant, unit string }

func ahead(work, unit, peer string, bound float64) target {
	return target{text: "to " + peer, of: figure{work, tarn, unit}, per: figure{work, peer, unit}, bound: bound}
}

func quicker(work, unit, peer string) target {
	return target{text: unit + ", to " + peer, of: figure{work, tarn, unit}, per: figure{work, peer, unit}, atMost: true, bound: 1}
}

func likeKafka(work, unit, peer string) target {
	return target{text: unit + ", to " + peer, of: figure{work, tarn, unit}, per: figure{work, peer, unit}, bound: 1}
}

// holdsUp wants a rate within 30% of what it was on a tenth of the data.
func holdsUp(work, unit string) target {
	return target{text: unit, of: figure{work, tarn, unit}, bound: 0.7}
}

func atMost(work, unit string, bound float64) target {
	return target{text: unit, of: figure{work, tarn, unit}, atMost: true, bound: bound}
}

var targets = []target{
	ahead(writeLarge, megabytesPerSecond, theDisk, 0.7),
	ahead(writeLarge, perSecond, natsSynced, 4),
	ahead(writeLarge, perSecond, kafkaSynced, 1.5),
	ahead(writeLarge, perSecond, kafkaDefault, 1),
	ahead(writeSmall, perSecond, natsSynced, 15),
	ahead(writeSmall, perSecond, kafkaSynced, 1.5),
	quicker(writeOne, p50, natsSynced),
	quicker(writeOne, p99, natsSynced),
	quicker(writeOne, p50, kafkaSynced),
	quicker(writeOne, p99, kafkaSynced),
	quicker(deliverOne, p50, natsSynced),
	quicker(deliverOne, p99, natsSynced),
	quicker(deliverOne, p50, kafkaSynced),
	quicker(deliverOne, p99, kafkaSynced),
	{text: "rate, to that on one shard", of: figure{crowd, tarn, perSecond}, per: figure{crowd, tarn, perSecondOnOne}, bound: 1},
	{text: "p99, to that on one shard", of: figure{crowd, tarn, p99}, per: figure{crowd, tarn, p99OnOne}, atMost: true, bound: 2},
	{text: "rate, to that on one shard", of: figure{scatter, tarnScattered, perSecond}, per: figure{scatter, tarn, perSecond}, bound: 1},
	ahead(readLarge, perSecond, kafkaDefault, 1),
	ahead(readSmall, perSecond, natsDefaultBatches, 10),
	ahead(readSmall, perSecond, kafkaDefault, 1),
	{text: "to the hot rate", of: figure{readArchived, tarn, megabytesPerSecond}, per: figure{readArchived, tarn, hotMegabytes}, bound: 0.5},
	{text: "a writer's p99, to its own without", of: figure{readArchived, tarn, p99Beside}, per: figure{readArchived, tarn, p99Alone}, atMost: true, bound: 2},
	likeKafka(toolsLarge, produced, kafkaSynced),
	likeKafka(toolsLarge, produced, kafkaDefault),
	likeKafka(toolsLarge, consumed, kafkaDefault),
	likeKafka(toolsSmall, produced, kafkaSynced),
	likeKafka(toolsSmall, produced, kafkaDefault),
	likeKafka(toolsSmall, consumed, kafkaDefault),
	ahead(upsertKeys, perSecond, natsSynced, 15),
	ahead(getKeys, perSecond, natsSynced, 2),
	{text: "cores under high-throughput, to low-latency", of: figure{trickle, tarnHighThroughput, cores}, per: figure{trickle, tarn, cores}, atMost: true, bound: 0.5},
	{text: "bytes on disk under zstd, to none", of: figure{writeText, tarnZstd, diskBytes}, per: figure{writeText, tarn, diskBytes}, atMost: true, bound: 0.5},
	atMost(idle, peakMiB, 50),
	atMost(rested, peakMiB, 50),
	atMost(writeLarge, peakMiB, 300),
	atMost(writeSmall, peakMiB, 300),
	atMost(crowd, peakMiB, 300),
	{text: peakMiB, of: figure{scatter, tarnScattered, peakMiB}, atMost: true, bound: 300},
	atMost(readLarge, peakMiB, 300),
	atMost(readSmall, peakMiB, 300),
	holdsUp(tenGigabytes, writeRatio),
	holdsUp(tenGigabytes, readRatio),
	atMost(tenGigabytes, restart, 5),
	holdsUp(tenMillion, upsertRatio),
	holdsUp(tenMillion, getRatio),
	atMost(tenMillion, restart, 5),
}

// measured is false if the run left out a figure that the target needs.
func (t target) value(r *results) (value float64, measured bool) {
	value, measured = r.median(t.of)
	if t.per == (figure{}) {
		return value, measured
	}
	per, both := r.median(t.per)
	return value / per, measured && both
}

func (t target) met(value float64) bool {
	if t.atMost {
		return value <= t.bound
	}
	return value >= t.bound
}
