// Yosys techmap rules that extend every operand explicitly. Verilog would do so by itself, but
// linters rightly warn of it. Each rule declines a cell that it has already made.

`define CELL \
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1; \
    parameter _TECHMAP_CELLTYPE_ = ""; \
    input [A_WIDTH-1:0] A; \
    output [Y_WIDTH-1:0] Y;
`define EXTENDED(port, is_signed) {{W{is_signed ? port[$bits(port)-1] : 1'b0}}, port}

(* techmap_celltype = "$add $sub $mul $and $or $xor $xnor" *)
module arithmetic (A, B, Y);
    `CELL
    input [B_WIDTH-1:0] B;
    localparam W = Y_WIDTH;
    wire _TECHMAP_FAIL_ = A_WIDTH == W && B_WIDTH == W && !A_SIGNED;
    wire [W-1:0] a = `EXTENDED(A, A_SIGNED), b = `EXTENDED(B, B_SIGNED);
    (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
    _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(0), .B_SIGNED(0), .A_WIDTH(W), .B_WIDTH(W), .Y_WIDTH(W))
        _TECHMAP_REPLACE_ (.A(a), .B(b), .Y(Y));
endmodule

(* techmap_celltype = "$not $neg" *)
module negation (A, Y);
    `CELL
    localparam W = Y_WIDTH;
    wire _TECHMAP_FAIL_ = A_WIDTH == W;
    wire [W-1:0] a = `EXTENDED(A, A_SIGNED);
    (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
    _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(0), .A_WIDTH(W), .Y_WIDTH(W)) _TECHMAP_REPLACE_ (.A(a), .Y(Y));
endmodule

(* techmap_celltype = "$eq $ne $lt $le $gt $ge" *)
module comparison (A, B, Y);
    `CELL
    input [B_WIDTH-1:0] B;
    localparam W = A_WIDTH > B_WIDTH ? A_WIDTH : B_WIDTH;
    wire _TECHMAP_FAIL_ = A_WIDTH == B_WIDTH;
    wire [W-1:0] a = `EXTENDED(A, A_SIGNED), b = `EXTENDED(B, B_SIGNED);
    (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
    _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(W), .B_WIDTH(W), .Y_WIDTH(Y_WIDTH))
        _TECHMAP_REPLACE_ (.A(a), .B(b), .Y(Y));
endmodule

(* techmap_celltype = "$shl $shr $sshr $shift" *)
module shift (A, B, Y);
    `CELL
    input [B_WIDTH-1:0] B;
    localparam W = A_WIDTH > Y_WIDTH ? A_WIDTH : Y_WIDTH;
    wire _TECHMAP_FAIL_ = A_WIDTH == Y_WIDTH;
    wire [W-1:0] a = `EXTENDED(A, A_SIGNED), y;
    (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
    _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(W), .B_WIDTH(B_WIDTH), .Y_WIDTH(W))
        _TECHMAP_REPLACE_ (.A(a), .B(B), .Y(y));
    assign Y = y;
endmodule

(* techmap_celltype = "$logic_not" *)
module is_zero (A, Y);
    `CELL
    assign Y = ~(|A);
endmodule
