package server

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-cmp/cmp"
)

// document is the OpenAPI document, changed to forbid additional properties: clients must allow new
// fields, but the server may send none that is undocumented.
var document = sync.OnceValues(func() (*openapi3.T, error) {
	openapi3filter.RegisterBodyDecoder(ndjsonType, openapi3filter.FileBodyDecoder)
	loader := openapi3.NewLoader()
	doc, err := loader.LoadFromFile("../../docs/openapi.yaml")
	if err != nil {
		return nil, err
	}
	for _, schema := range doc.Components.Schemas {
		closeObjects(schema.Value)
	}
	closeObjects(doc.Paths.Value("/v1/errors").Get.Responses.Status(200).Value.Content.Get(jsonType).Schema.Value)
	return doc, doc.Validate(loader.Context)
})

func closeObjects(schema *openapi3.Schema) {
	for _, property := range schema.Properties {
		schema.AdditionalProperties.Has = new(false)
		closeObjects(property.Value)
	}
}

// checkDocumented validates a response against the document. The tests call it for every response.
func checkDocumented(t *testing.T, request *http.Request, got reply) {
	t.Helper()
	doc, err := document()
	must(t, err)
	path := doc.Paths.Value(request.URL.Path)
	if path == nil || path.GetOperation(request.Method) == nil {
		if got.status != http.StatusNotFound && got.status != http.StatusMethodNotAllowed {
			t.Errorf("%s %s is not documented, and answers %d", request.Method, request.URL.Path, got.status)
		}
		return
	}
	route := &routers.Route{Spec: doc, PathItem: path, Method: request.Method, Operation: path.GetOperation(request.Method)}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 got.status, Header: got.header, Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	if err := openapi3filter.ValidateResponse(t.Context(), input.SetBodyBytes([]byte(got.body))); err != nil {
		t.Errorf("%s %s answers %d against the document: %.500v", request.Method, request.URL.Path, got.status, err)
	}
}

func TestTheDocumentListsEveryRouteAndWhoMayUseIt(t *testing.T) {
	doc, err := document()
	must(t, err)
	var documented, served []string
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			needs := sender
			if operation.Security != nil {
				needs = map[string]role{
					"[]": anyone, "[map[adminToken:[]]]": admin, "[map[readToken:[]] map[adminToken:[]]]": reader,
					"[map[token:[]] map[readToken:[]] map[adminToken:[]]]": senderOrReader,
				}[fmt.Sprint(*operation.Security)]
			}
			documented = append(documented, fmt.Sprint(method, " ", path, " ", needs))
		}
	}
	for _, r := range New(openMeter(t), Options{}).routes() {
		served = append(served, fmt.Sprint(r.method, " ", r.path, " ", r.role))
	}
	slices.Sort(documented)
	slices.Sort(served)
	if diff := cmp.Diff(documented, served); diff != "" {
		t.Errorf("(-documented +served):\n%s", diff)
	}
}
