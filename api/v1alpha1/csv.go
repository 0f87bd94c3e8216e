package v1alpha1

// CSV settles what a CSV input leaves open.
//
// +kubebuilder:validation:XValidation:rule="!has(self.headerColumn) || !has(self.columns) || size(self.columns) == 0",fieldPath=".headerColumn",message="has no effect under columns, which is for input with no header: remove one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.titleRows) || self.titleRows == 0 || !has(self.columns) || size(self.columns) == 0",fieldPath=".titleRows",message="has no effect under columns, which is for input with no header: remove one of them"
type CSV struct {
	// Separator is Comma, Semicolon, Tab or Bar. By default it is told from the
	// first rows.
	// +optional
	Separator Separator `json:"separator,omitempty"`

	// Columns names, in order, the columns of input that has no header.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=512
	Columns []ColumnName `json:"columns,omitempty"`

	// HeaderColumn is the name of any one column. The first row that has it is
	// the header, and the rows above that are a title. It is needed only where a
	// message asks for it.
	// +optional
	HeaderColumn ColumnName `json:"headerColumn,omitempty"`

	// TitleRows is how many rows at the top may be skipped as a title even if they
	// look like records. Input with any other such row above its header is refused.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	TitleRows int32 `json:"titleRows,omitempty"`
}

// ColumnName is the name of a CSV column.
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:XValidation:rule=`self.trim() != ""`,message="is blank: write the column's name"
type ColumnName string

// Separator is the character between the cells of a CSV row.
// +kubebuilder:validation:Enum=Comma;Semicolon;Tab;Bar
type Separator string

// The separators.
const (
	SeparatorComma     Separator = "Comma"
	SeparatorSemicolon Separator = "Semicolon"
	SeparatorTab       Separator = "Tab"
	SeparatorBar       Separator = "Bar"
)
