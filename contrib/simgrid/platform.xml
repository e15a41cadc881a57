<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Four nodes on one switch. At 1Gf, a trace in CPU time replays at the traced machine's speed. -->
<platform version="4.1">
  <cluster id="cluster" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="10Gbps" lat="2us"/>
</platform>
