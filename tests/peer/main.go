// Command peer gives Karpenter's scheduler the pods, pools, DaemonSets and instance types of a
// Bayplan input, and prints its plan in the form of `bayplan plan -o json`, with the time of Solve.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

type launch struct {
	Name         string   `json:"name"`
	Pool         string   `json:"pool"`
	InstanceType string   `json:"instanceType"`
	Zone         string   `json:"zone"`
	CapacityType string   `json:"capacityType"`
	Price        float64  `json:"price"`
	Pods         []string `json:"pods"`
}

type plan struct {
	Launches   []launch `json:"launches"`
	HourlyCost float64  `json:"hourlyCost"`
	// False if Solve was cut short, in which case the plan is partial.
	Finished   bool    `json:"finished"`
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpuSeconds"`
}

func main() {
	workers := flag.Int("workers", 1, "scheduling threads; Karpenter uses one for each CPU that it requests")
	timeout := flag.Duration("timeout", 10*time.Minute, "when to cut Solve short")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: peer [-workers N] [-timeout DURATION] INPUT.json")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *workers, *timeout); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

func run(path string, workers int, timeout time.Duration) error {
	log.SetLogger(logr.Discard())
	in, err := readInput(path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	ctx := injection.WithControllerName(context.Background(), "provisioner")
	ctx = options.ToContext(ctx, &options.Options{IgnoreDRARequests: true})
	scheduler, err := newScheduler(ctx, in, workers)
	if err != nil {
		return err
	}

	// The garbage of reading is not Solve's to collect.
	runtime.GC()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	started, cpuAtStart := time.Now(), cpuSeconds()
	results, err := scheduler.Solve(ctx, in.pods)
	out := plan{Finished: err == nil, Seconds: time.Since(started).Seconds(), CPUSeconds: cpuSeconds() - cpuAtStart}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}

	out.Launches = make([]launch, len(results.NewNodeClaims))
	for i, claim := range results.NewNodeClaims {
		out.Launches[i] = cheapestLaunch(claim, i)
		out.HourlyCost += out.Launches[i].Price
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}

func newScheduler(ctx context.Context, in *input, workers int) (*scheduling.Scheduler, error) {
	client, wallClock := fake.NewFakeClient(), clock.RealClock{}
	cluster := state.NewCluster(wallClock, client, nil)
	catalogs := map[string][]*cloudprovider.InstanceType{}
	for _, pool := range in.pools {
		catalogs[pool.Name] = in.instanceTypes
	}
	threads := scheduling.NumConcurrentReconciles(workers)
	topology, err := scheduling.NewTopology(ctx, client, cluster, nil, in.pools, catalogs, in.pods, threads)
	if err != nil {
		return nil, err
	}
	recorder := events.NewRecorder(&record.FakeRecorder{})
	return scheduling.NewScheduler(
		ctx, client, in.pools, cluster, nil, topology, catalogs, in.daemonPods, recorder, wallClock, nil, nil, threads,
	), nil
}

// A claim leaves the choice among many types to the cloud. This assumes the best outcome.
func cheapestLaunch(claim *scheduling.NodeClaim, index int) launch {
	best := launch{Name: fmt.Sprintf("%s-%d", claim.NodePoolName, index+1), Pool: claim.NodePoolName}
	for _, instanceType := range claim.InstanceTypeOptions {
		for _, offering := range instanceType.Offerings.Compatible(claim.Requirements) {
			if best.InstanceType == "" || offering.Price < best.Price {
				best.InstanceType, best.Price = instanceType.Name, offering.Price
				best.Zone, best.CapacityType = offering.Zone(), offering.CapacityType()
			}
		}
	}
	for _, pod := range claim.Pods {
		best.Pods = append(best.Pods, pod.Namespace+"/"+pod.Name)
	}
	return best
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
