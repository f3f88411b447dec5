package main

import (
	"encoding/json"
	"fmt"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/nodepool"
)

type input struct {
	pods, daemonPods []*corev1.Pod
	pools            []*karpv1.NodePool
	instanceTypes    []*cloudprovider.InstanceType
}

// Bayplan's InstanceType object.
type catalogEntry struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Capacity, Overhead corev1.ResourceList
		Offerings          []struct {
			Zone, CapacityType string
			Price              float64
		}
	}
}

// Reads one JSON List. A kind that would be planned differently here is an error, not skipped.
func readInput(path string) (*input, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, err
	}
	in := &input{}
	var catalog []*catalogEntry
	var daemonSets []*appsv1.DaemonSet
	for i, item := range list.Items {
		var head metav1.TypeMeta
		if err = json.Unmarshal(item, &head); err == nil {
			switch head.Kind {
			case "Pod":
				err = appendDecoded(&in.pods, item)
			case "DaemonSet":
				err = appendDecoded(&daemonSets, item)
			case "Pool":
				err = appendDecoded(&in.pools, item)
			case "InstanceType":
				err = appendDecoded(&catalog, item)
			default:
				err = fmt.Errorf("the kind %q is not supported", head.Kind)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}

	for i, pod := range in.pods {
		pod.UID = types.UID(fmt.Sprintf("%09d", i))
	}
	for _, set := range daemonSets {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Namespace, pod.Name = set.Namespace, set.Name
		in.daemonPods = append(in.daemonPods, pod)
	}
	for _, pool := range in.pools {
		pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "bayplan.dev", Kind: "Peer", Name: "peer"}
	}
	nodepool.OrderByWeight(in.pools)
	in.instanceTypes = convertCatalog(catalog)
	return in, nil
}

func appendDecoded[T any](list *[]*T, item json.RawMessage) error {
	value := new(T)
	*list = append(*list, value)
	return json.Unmarshal(item, value)
}

// Does what a Karpenter cloud provider does: declares its labels, and states each on every type.
func convertCatalog(catalog []*catalogEntry) []*cloudprovider.InstanceType {
	keys := map[string]bool{}
	for _, entry := range catalog {
		for key := range entry.Labels {
			keys[key] = true
			karpv1.WellKnownLabels.Insert(key)
		}
	}
	var converted []*cloudprovider.InstanceType
	for _, entry := range catalog {
		instanceType := &cloudprovider.InstanceType{
			Name:         entry.Name,
			Requirements: scheduling.NewLabelRequirements(entry.Labels),
			Capacity:     entry.Spec.Capacity,
			Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: entry.Spec.Overhead},
		}
		for key := range keys {
			if _, labelled := entry.Labels[key]; !labelled {
				instanceType.Requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
			}
		}
		var zones, capacityTypes []string
		for _, offering := range entry.Spec.Offerings {
			zones, capacityTypes = append(zones, offering.Zone), append(capacityTypes, offering.CapacityType)
			labels := map[string]string{
				corev1.LabelTopologyZone:    offering.Zone,
				karpv1.CapacityTypeLabelKey: offering.CapacityType,
			}
			instanceType.Offerings = append(instanceType.Offerings, &cloudprovider.Offering{
				Requirements: scheduling.NewLabelRequirements(labels), Price: offering.Price, Available: true,
			})
		}
		instanceType.Requirements.Add(
			scheduling.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, entry.Name),
			scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zones...),
			scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...),
		)
		// Fills a cache that a running Karpenter has warm.
		instanceType.Allocatable()
		converted = append(converted, instanceType)
	}
	return converted
}
