use pairun_demo;
drop table if exists features;
create table features as
select id, cast(split_part(line, ',', 65) as bigint) as label, replace(substring_index(line, ',', 64), ',', ' ') as pixels
from digits;

create table if not exists digits_train like features;
create table if not exists digits_test like features;
create table if not exists scores (id bigint, label bigint, prediction bigint, confidence double);
insert overwrite table digits_train select * from features where id % 5 <> 0;
insert overwrite table digits_test select * from features where id % 5 = 0;

pai -name tensorflow1150_ext -project algo_public -DjobName=demo
    -Dscript='oss://pairun-demo/code/job.tar.gz' -DentryFile=main.py
    -Dtables='odps://pairun_demo/tables/digits_train,odps://pairun_demo/tables/digits_test'
    -Doutputs='odps://pairun_demo/tables/scores'
    -Dbuckets='oss://pairun-demo/' -DcheckpointDir='oss://pairun-demo/ckpt/'
    -Dcluster='{"ps":{"count":1,"cpu":100,"memory":2000},"worker":{"count":2,"cpu":100,"gpu":0,"memory":2000}}';

select count(*) as held_out, round(avg(if(s.prediction = t.label, 1, 0)), 4) as accuracy
from digits_test t left join scores s on s.id = t.id;
