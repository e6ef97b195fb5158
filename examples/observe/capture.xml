<?xml version="1.0" encoding="UTF-8"?>
<!-- A made-up app, in the format of uiautomator. screen.png is its screenshot. -->
<hierarchy rotation="0">
  <node class="android.widget.FrameLayout" package="org.example.plants" bounds="[0,0][720,1440]">
    <node resource-id="org.example.plants:id/toolbar" class="android.widget.Toolbar" bounds="[0,0][720,206]">
      <node text="My plants" resource-id="org.example.plants:id/title" class="android.widget.TextView" bounds="[32,72][253,128]" />
      <node text="2 need water today" resource-id="org.example.plants:id/subtitle" class="android.widget.TextView" bounds="[32,140][253,170]" />
    </node>
    <node text="Search" resource-id="org.example.plants:id/search" class="android.widget.EditText" clickable="true" bounds="[32,238][688,324]" />
    <node resource-id="org.example.plants:id/plants" class="android.widget.ListView" scrollable="true" bounds="[0,336][720,1306]">
      <node resource-id="org.example.plants:id/plant" class="android.widget.LinearLayout" clickable="true" bounds="[32,356][688,508]">
        <node resource-id="org.example.plants:id/photo" class="android.widget.ImageView" bounds="[60,384][156,480]" />
        <node class="android.widget.LinearLayout" bounds="[184,395][544,469]">
          <node text="Basil" resource-id="org.example.plants:id/name" class="android.widget.TextView" bounds="[184,395][261,431]" />
          <node text="Water today" resource-id="org.example.plants:id/due" class="android.widget.TextView" bounds="[184,439][323,469]" />
        </node>
        <node resource-id="org.example.plants:id/reminder" class="android.widget.Switch" content-desc="Remind me about Basil" clickable="true" checkable="true" checked="true" bounds="[572,406][660,458]" />
      </node>
      <node resource-id="org.example.plants:id/plant" class="android.widget.LinearLayout" clickable="true" bounds="[32,528][688,680]">
        <node resource-id="org.example.plants:id/photo" class="android.widget.ImageView" bounds="[60,556][156,652]" />
        <node class="android.widget.LinearLayout" bounds="[184,567][544,641]">
          <node text="Fern" resource-id="org.example.plants:id/name" class="android.widget.TextView" bounds="[184,567][253,603]" />
          <node text="Water today" resource-id="org.example.plants:id/due" class="android.widget.TextView" bounds="[184,611][323,641]" />
        </node>
        <node resource-id="org.example.plants:id/reminder" class="android.widget.Switch" content-desc="Remind me about Fern" clickable="true" checkable="true" checked="true" bounds="[572,578][660,630]" />
      </node>
      <node resource-id="org.example.plants:id/plant" class="android.widget.LinearLayout" clickable="true" bounds="[32,700][688,852]">
        <node resource-id="org.example.plants:id/photo" class="android.widget.ImageView" bounds="[60,728][156,824]" />
        <node class="android.widget.LinearLayout" bounds="[184,739][544,813]">
          <node text="Lavender" resource-id="org.example.plants:id/name" class="android.widget.TextView" bounds="[184,739][326,775]" />
          <node text="Water in 3 days" resource-id="org.example.plants:id/due" class="android.widget.TextView" bounds="[184,783][364,813]" />
        </node>
        <node resource-id="org.example.plants:id/reminder" class="android.widget.Switch" content-desc="Remind me about Lavender" clickable="true" checkable="true" bounds="[572,750][660,802]" />
      </node>
      <node resource-id="org.example.plants:id/plant" class="android.widget.LinearLayout" clickable="true" bounds="[32,872][688,1024]">
        <node resource-id="org.example.plants:id/photo" class="android.widget.ImageView" bounds="[60,900][156,996]" />
        <node class="android.widget.LinearLayout" bounds="[184,911][544,985]">
          <node text="Aloe" resource-id="org.example.plants:id/name" class="android.widget.TextView" bounds="[184,911][253,947]" />
          <node text="Water in 9 days" resource-id="org.example.plants:id/due" class="android.widget.TextView" bounds="[184,955][364,985]" />
        </node>
        <node resource-id="org.example.plants:id/reminder" class="android.widget.Switch" content-desc="Remind me about Aloe" clickable="true" checkable="true" checked="true" bounds="[572,922][660,974]" />
      </node>
      <node resource-id="org.example.plants:id/plant" class="android.widget.LinearLayout" clickable="true" bounds="[32,1044][688,1196]">
        <node resource-id="org.example.plants:id/photo" class="android.widget.ImageView" bounds="[60,1072][156,1168]" />
        <node class="android.widget.LinearLayout" bounds="[184,1083][544,1157]">
          <node text="Chilli" resource-id="org.example.plants:id/name" class="android.widget.TextView" bounds="[184,1083][262,1119]" />
          <node text="Water in 2 days" resource-id="org.example.plants:id/due" class="android.widget.TextView" bounds="[184,1127][364,1157]" />
        </node>
        <node resource-id="org.example.plants:id/reminder" class="android.widget.Switch" content-desc="Remind me about Chilli" clickable="true" checkable="true" bounds="[572,1094][660,1146]" />
      </node>
    </node>
    <node text="Add a plant" resource-id="org.example.plants:id/add" class="android.widget.Button" clickable="true" bounds="[32,1306][688,1396]" />
  </node>
</hierarchy>
